#include <algorithm>

#include "cli/clones.h"
#include "cli/editors.h"
#include "cli/options.h"
#include "cli/project_presets.h"
#include "cli/signing_offer.h"
#include "host/changed_policy.h"
#include "host/find_locations.h"
#include "record/names.h"
#include "run/prepare/policy_files.h"
#include "workspace/review/stage/resume.h"

namespace corral::cli {

std::vector<policy::FlagSpec> run_flags() {
  std::vector<policy::FlagSpec> flags = policy::policy_flags();
  flags.insert(flags.begin(), {"--policy", "FILE", "Read this file instead of the project's"});
  flags.push_back({"--name", "NAME", "Call the run this, wherever a RUN is asked for"});
  flags.push_back(
      {"--resume-review", "RUN", "Go on with that review; with no command, in a shell"});
  flags.push_back({"--detach", "", "Go on in the background, for corral attach"});
  flags.push_back({"--ide", "", "Connect Claude Code to your editor, for the project's files"});
  flags.push_back({"--yes", "", "Ask for no confirmation"});
  flags.push_back({"--json", "", "Report as JSON; a run's outcome ends standard error"});
  flags.push_back({"--json-fd", "N", "Write a run's outcome to this descriptor"});
  flags.push_back({"--json-file", "FILE", "Write a run's outcome to this file"});
  flags.push_back({"--quiet", "", "Print only errors and warnings"});
  return flags;
}

Request make_request(const Arguments& arguments, Words command) {
  if (arguments.has("--ide") && !arguments.editor)
    return make_ide_request(arguments, std::move(command));
  if (std::ranges::count(arguments.flags, "--policy", &policy::Flag::name) > 1) {
    throw Error("--policy is given more than once",
                {{"let one file extend the other", "base: ./other.yaml"}});
  }
  if (arguments.has("--json-fd") || arguments.has("--json-file")) {
    throw Error("only a run has an outcome to write", {{"for standard output", "--json"}});
  }
  Request request;
  request.name = arguments.value("--name").value_or("");
  if (arguments.has("--name")) record::check_run_name(request.name);
  request.locations = host::find_locations();
  request.command = std::move(command);
  std::vector<policy::Flag> flags = arguments.flags;
  if (const auto review = arguments.value("--resume-review")) {
    if (arguments.has("--repo")) throw Error("--resume-review does not go with --repo");
    request.resumed_review = workspace::find_resumable(request.locations, *review).id();
    flags.push_back({"--review", "true"});
  }
  if (arguments.has("--repo")) {
    request_clone(arguments, request);
  } else {
    if (!arguments.has("--policy")) {
      with_error_code(ErrorCode::Untrusted,
                      [&] { host::refuse_changed_policy(request.locations); });
    }
    request.policy = with_error_code(ErrorCode::Policy, [&] {
      return run::load_policy(request.locations, arguments.value("--policy"), flags,
                              request.command);
    });
  }
  request.editor = arguments.editor;
  request.json = arguments.has("--json");
  request.quiet = arguments.has("--quiet");
  request.detach = arguments.has("--detach");
  request.yes = arguments.has("--yes");
  request.may_offer = !request.yes && !request.quiet;
  apply_accepted_presets(request);
  apply_signing_answer(request);
  return request;
}

}  // namespace corral::cli
