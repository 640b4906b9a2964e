#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/report.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/dialogue.h"
#include "cli/kubernetes/job.h"
#include "plan/seatbelt/profile.h"
#include "policy/suggest.h"
#include "run/prepare/make_plan.h"
#include "workspace/scan/covers.h"

namespace corral::cli {
namespace {

std::string export_seatbelt(const Arguments& arguments, const Words& command) {
  const Request request = make_request(arguments, command);
  const plan::Plan plan =
      workspace::cover_secrets(
          run::make_plan(request.policy, request.locations, request.command, host::Platform::Macos))
          .plan;
  for (const plan::Notice& notice : plan.explanation.notices) {
    if (notice.weakens || !request.quiet) report(notice.text);
  }
  return plan::seatbelt_profile(plan.launch);
}

struct ExportFormat {
  std::string_view name;
  std::string_view summary;
  std::string (*write)(const Arguments&, const Words& command);
  std::vector<policy::FlagSpec> (*own_flags)() = nullptr;
};

constexpr auto kExportFormats = std::to_array<ExportFormat>({
    {"seatbelt", "The profile that confines a run on macOS", export_seatbelt},
    {"kubernetes", "A Job that runs the command, or a file of tasks, in pods", export_kubernetes,
     kubernetes_flags},
});

int export_as(const ExportFormat& format, const Words& words) {
  const std::string synopsis = fmt::format("corral export {} [FLAGS] [-- COMMAND...]", format.name);
  std::vector<policy::FlagSpec> flags = run_flags();
  if (format.own_flags != nullptr) {
    const std::vector<policy::FlagSpec> own = format.own_flags();
    flags.insert(flags.begin(), own.begin(), own.end());
  }
  const Arguments arguments = parse_arguments(
      {.synopsis = synopsis, .summary = format.summary, .flags = flags, .takes_command = true},
      words);
  print_output(format.write(arguments, arguments.operands));
  return 0;
}

// Help, or the reason why the words name no format.
[[noreturn]] void refuse_format(const Words& words) {
  policy::Names names;
  std::string formats = "Formats:\n";
  for (const ExportFormat& format : kExportFormats) {
    names.push_back(format.name);
    formats += fmt::format("  {:12}{}\n", format.name, format.summary);
  }
  const std::string synopsis = fmt::format("corral export {} [FLAGS] [-- COMMAND...]",
                                           join({names.begin(), names.end()}, "|"));
  const Words operands = parse_arguments({.synopsis = synopsis,
                                          .summary = "Print this policy in another system's terms.",
                                          .flags = run_flags(),
                                          .takes_command = true,
                                          .footer = formats},
                                         words)
                             .operands;
  if (operands.empty()) throw Error("name a format", {{"for example", "corral export seatbelt"}});
  throw Error("unknown format " + policy::in_quotes(operands.front()),
              {policy::suggest(operands.front(), names)});
}

}  // namespace

int export_main(const Words& words) {
  const std::size_t at = skip_flags(run_flags(), words);
  for (const ExportFormat& format : kExportFormats) {
    if (at == words.size() || format.name != lowercase(words[at])) continue;
    Words rest = words;
    rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(at));
    return export_as(format, rest);
  }
  refuse_format(words);
}

}  // namespace corral::cli
