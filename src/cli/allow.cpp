#include <fmt/format.h>

#include <thread>

#include "base/report.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/dialogue.h"
#include "host/find_locations.h"
#include "record/names.h"
#include "run/control/messages.h"
#include "run/control/socket.h"

namespace corral::cli {
namespace {

constexpr std::chrono::milliseconds kQuestionInterval{200};

struct AllowOptions {
  bool allow_private = false;
  bool refuse = false;
  bool follow = false;
};

// A name has no dot, so only a host of one label could be taken for one.
bool names_a_run(const host::Locations& locations, const std::string& word) {
  return record::is_run_id(word) || record::find_named_run(locations, word);
}

record::StoredRun find_run_to_widen(const host::Locations& locations, const std::string& id) {
  try {
    return record::find_live_run(locations, id);
  } catch (const Error& error) {
    std::vector<Fix> fixes = error.fixes();
    fixes.push_back({"for the next run", "corral --allow HOST ..."});
    throw Error(error.what(), std::move(fixes));
  }
}

std::vector<run::WaitingHost> request_of(const record::StoredRun& run,
                                         const run::ControlRequest& request) {
  return run::decode_reply(run::exchange_with_run(run, run::encode_request(request)));
}

void give_answer(const record::StoredRun& run, const std::string& rule, bool allowed,
                 bool allow_private) {
  using Kind = run::ControlRequest::Kind;
  request_of(run, {allowed ? Kind::Allow : Kind::Refuse, rule, allowed && allow_private});
  report(fmt::format("run {} {} {}", run.id(), allowed ? "may now reach" : "is refused", rule));
}

// One at a time from a fresh list, since an answer or the clock may have settled the next.
void answer_questions(const record::StoredRun& run, const AllowOptions& options) {
  while (true) {
    const std::vector<run::WaitingHost> waiting = request_of(run, {});
    if (waiting.empty() && !options.follow) return report("no host waits in run " + run.id());
    if (waiting.empty()) {
      std::this_thread::sleep_for(kQuestionInterval);
      continue;
    }
    const run::WaitingHost& host = waiting.front();
    const UserAnswer answer = ask_user(
        fmt::format("let run {} reach {}{}? It waits {} s more.", run.id(), host.rule,
                    options.allow_private ? ", even at a private address" : "", host.seconds_left));
    if (answer == UserAnswer::Gone) return;
    give_answer(run, host.rule, answer == UserAnswer::Yes, options.allow_private);
  }
}

void answer_while_live(const record::StoredRun& run, const AllowOptions& options) {
  if (options.follow) report("waiting for questions from run " + run.id());
  try {
    answer_questions(run, options);
  } catch (const Error&) {
    std::this_thread::sleep_for(kQuestionInterval);  // a run closes its socket before its record
    if (run.is_live()) throw;
    report("run " + run.id() + " has ended");
  }
}

void list_questions(const record::StoredRun& run) {
  const std::vector<run::WaitingHost> waiting = request_of(run, {});
  for (const run::WaitingHost& host : waiting) print_output(printable(host.rule) + "\n");
  if (waiting.empty()) return report("no host waits in run " + run.id());
  report(Error("these wait for an answer",
               {{"to allow one", "corral allow " + run.id() + " HOST"},
                {"to refuse it", "corral allow " + run.id() + " HOST --refuse"}}));
}

void check_allow_options(const AllowOptions& options, bool has_host) {
  if (options.refuse && !has_host) throw Error("--refuse needs a HOST");
  if (options.refuse && options.allow_private) throw Error("--refuse does not go with --private");
  if (options.follow && has_host) throw Error("--follow takes no HOST");
  if (options.follow && !can_ask_user()) throw Error("--follow needs a terminal to ask on");
}

}  // namespace

int allow_main(const Words& words) {
  const Arguments arguments = parse_arguments(
      {.synopsis = "corral allow [FLAGS] [RUN] [HOST]",
       .summary = "Let a live run reach a host or preset:NAME. With no HOST, answer its questions "
                  "under --ask.",
       .flags = {{"--private", "", "Let the name resolve to a private or loopback address"},
                 {"--refuse", "", "Deny a host that waits, and do not ask about it again"},
                 {"-f,--follow", "", "Ask about each host as it comes, until the run ends"}},
       .max_operands = 2},
      words);
  const AllowOptions options{arguments.has("--private"), arguments.has("--refuse"),
                             arguments.has("--follow")};
  const host::Locations locations = host::find_locations();
  const Words& operands = arguments.operands;
  const bool has_run =
      operands.size() > 1 || (operands.size() == 1 && names_a_run(locations, operands[0]));
  const bool has_host = operands.size() > (has_run ? 1U : 0U);
  check_allow_options(options, has_host);
  const record::StoredRun run = find_run_to_widen(locations, has_run ? operands[0] : "");
  if (has_host) {
    give_answer(run, operands.back(), !options.refuse, options.allow_private);
  } else if (can_ask_user()) {
    answer_while_live(run, options);
  } else {
    list_questions(run);
  }
  return 0;
}

}  // namespace corral::cli
