#include <fmt/format.h>
#include <unistd.h>

#include <thread>

#include "base/report.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/dialogue.h"
#include "host/find_locations.h"
#include "policy/paths.h"
#include "record/names.h"
#include "run/control/messages.h"
#include "run/control/socket.h"

namespace corral::cli {
namespace {

constexpr std::chrono::milliseconds kQuestionInterval{200};
constexpr std::chrono::seconds kGrantPatience{120};  // the guard lists a large folder first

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
    fixes.push_back({"for the next run", "corral --allow HOST --ro PATH ..."});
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

std::vector<run::ControlRequest> read_grants(const Arguments& arguments,
                                             const host::Locations& locations) {
  using Kind = run::ControlRequest::Kind;
  std::vector<run::ControlRequest> requests;
  for (const auto& [name, value] : arguments.flags) {
    const policy::Origin origin{policy::Origin::Layer::Flag, name};
    if (name == "--publish") {
      requests.push_back({Kind::Publish, policy::parse_port_mapping(value, origin).text()});
    } else if (name == "--ro" || name == "--rw") {
      const policy::Folders folders{locations.home, locations.project, locations.current,
                                    locations.config};
      requests.push_back({name == "--ro" ? Kind::ReadOnly : Kind::ReadWrite,
                          policy::expand_path(value, origin, folders)});
    }
  }
  return requests;
}

// The port goes to standard output, for a script.
void give_grant(const record::StoredRun& run, const run::ControlRequest& request) {
  const run::GrantReply reply = run::decode_grant_reply(
      run::ask_run(run, run::encode_request(request), kGrantPatience).bytes);
  if (request.kind == run::ControlRequest::Kind::Publish) {
    report(fmt::format("port {} of run {} is at http://localhost:{}", reply.port.inside, run.id(),
                       reply.port.host));
    if (isatty(STDOUT_FILENO) == 0) print_output(fmt::format("{}\n", reply.port.host));
  } else {
    const bool writes = request.kind == run::ControlRequest::Kind::ReadWrite;
    report(fmt::format("run {} may now {} {}", run.id(), writes ? "write" : "read", request.rule));
  }
  for (const std::string& note : reply.notes) report(note);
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
       .summary = "Give a live run a host, preset:NAME, path or port. With none, answer its "
                  "questions under --ask.",
       .flags = {{"--ro", "PATH", "Let it read this file or folder"},
                 {"--rw", "PATH", "Let it read and write this file or folder"},
                 {"--publish", "PORT", "Show a server on the host's loopback; 0:PORT picks one"},
                 {"--private", "", "Let the name resolve to a private or loopback address"},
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
  const std::vector<run::ControlRequest> grants = read_grants(arguments, locations);
  if (!grants.empty() && (options.refuse || options.follow))
    throw Error("a path or port does not go with --refuse or --follow");
  // A mistyped name must not pass for a host, and give the path to another run.
  if (!grants.empty() && !has_run && has_host)
    throw Error("there is no run " + operands[0], {{"to list the live ones", "corral ps"}});
  const record::StoredRun run = find_run_to_widen(locations, has_run ? operands[0] : "");
  for (const run::ControlRequest& grant : grants) give_grant(run, grant);
  if (has_host) give_answer(run, operands.back(), !options.refuse, options.allow_private);
  if (has_host || !grants.empty()) return 0;
  if (can_ask_user()) {
    answer_while_live(run, options);
  } else {
    list_questions(run);
  }
  return 0;
}

}  // namespace corral::cli
