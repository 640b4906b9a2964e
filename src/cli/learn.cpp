#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/proposal.h"
#include "run/image/provide.h"
#include "run/prepare/make_plan.h"

namespace corral::cli {
namespace {

constexpr std::size_t kMostWarningsShown = 20;

std::string as_flag(const Proposed& proposed) {
  return proposed.flag + " " + shell_quote(proposed.subject);
}

std::string as_policy_lines(const std::vector<Proposed>& safe, const host::Locations& locations) {
  std::string fs;
  std::string network;
  for (const Proposed& proposed : safe) {
    const bool is_host = proposed.flag == "--allow";
    const std::string item =
        is_host ? proposed.subject
                : proposed.flag.substr(2) + ":" + abbreviate(proposed.subject, locations.home);
    (is_host ? network : fs) += fmt::format(
        "  - \"{}\"{}\n", item, proposed.remark.empty() ? "" : "  # " + proposed.remark);
  }
  return (fs.empty() ? "" : "fs:\n" + fs) + (network.empty() ? "" : "network:\n" + network);
}

std::string advice_to_add(const std::vector<Proposed>& safe, const host::Locations& locations) {
  std::vector<std::string> flags(safe.size());
  std::ranges::transform(safe, flags.begin(), as_flag);
  return fmt::format(
      "corral: the command wanted these. Add those that you agree with to the project's policy, "
      "then run corral trust:\n\n{}\ncorral: or for one run: {}\n",
      as_policy_lines(safe, locations), join(flags, " "));
}

std::string warnings_about(const std::vector<Proposed>& risky) {
  std::string text = "corral: warning: it wanted these too, which are not proposed:\n";
  for (std::size_t at = 0; at < std::min(risky.size(), kMostWarningsShown); ++at) {
    text += printable(fmt::format("  {}  # {}", as_flag(risky[at]), risky[at].warning)) + "\n";
  }
  if (risky.size() > kMostWarningsShown) {
    text += fmt::format("  and {} more: corral log --denied\n", risky.size() - kMostWarningsShown);
  }
  return text;
}

void report_proposal(const plan::Plan& plan, const record::StoredRun& run, int status) {
  record::RecordReader reader(run);
  reader.read_more();
  std::vector<Proposed> safe;
  std::vector<Proposed> risky;
  for (Proposed& proposed : propose_additions(plan, reader.log())) {
    (proposed.warning.empty() ? safe : risky).push_back(std::move(proposed));
  }
  if (!safe.empty()) write_all(STDERR_FILENO, advice_to_add(safe, plan.locations));
  if (!risky.empty()) write_all(STDERR_FILENO, warnings_about(risky));
  if (std::ranges::any_of(reader.log().tallies, [](const auto& entry) {
        return entry.second.overflow && !entry.second.event.allowed;
      })) {
    report("more was denied than the record holds, so this list is not whole");
  }
  if (safe.empty() && risky.empty()) {
    const bool has_hints = std::ranges::any_of(reader.log().tallies, [](const auto& entry) {
      return entry.second.event.kind == record::Event::Kind::Hint;
    });
    if (!has_hints) report("the policy lacks nothing that the command wanted");
    return;
  }
  if (status != 0) report("the command failed, and may want more once it has these: learn again");
}

}  // namespace

int learn_main(const Words& words) {
  std::vector<policy::FlagSpec> flags = run_flags();
  std::erase_if(flags, [](const policy::FlagSpec& flag) {
    return flag.name == "--detach" || flag.name.starts_with("--json");
  });
  const Arguments arguments = parse_arguments(
      {.synopsis = "corral learn [FLAGS] -- COMMAND...",
       .summary = "Run a command in the sandbox, and propose the paths and hosts that it lacked.",
       .flags = flags,
       .takes_command = true},
      words);
  if (arguments.operands.empty() || arguments.operands.front().empty()) {
    throw Error("there is no command to learn from", {{"name one", "corral learn -- make test"}});
  }
  Request request = make_request(arguments, arguments.operands);
  request.policy.trace = {true, {policy::Origin::Layer::Flag, "corral learn"}};
  run::provide_image(request.policy, request.locations, request.quiet);
  // Made now, as the command may change what a later plan would find.
  const plan::Plan plan = run::make_plan(request.policy, request.locations, request.command);
  std::optional<record::StoredRun> run;
  request.on_record = [&](const record::StoredRun& stored) { run = stored; };
  const int status = run_command(request);
  if (run) report_proposal(plan, *run, status);
  return status;
}

}  // namespace corral::cli
