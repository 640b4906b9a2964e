#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "cli/clones.h"
#include "cli/request.h"
#include "host/make_plan.h"
#include "policy/presets.h"
#include "supervise/supervise.h"

namespace corral {
namespace {

// On an agent's first run in a project, says how to let it fetch the project's packages.
void offer_presets(const Policy& policy, Plan& plan) {
  if (!policy.agent || policy.network.closed || isatty(STDERR_FILENO) == 0 ||
      access(plan.places.project_state.c_str(), F_OK) == 0) {
    return;
  }
  const auto entries = list_folder(AT_FDCWD, plan.places.project);
  if (!entries) return;
  std::vector<std::string> names(entries->size());
  std::ranges::transform(*entries, names.begin(), &FolderEntry::name);
  std::string flags;
  for (const std::string& preset : presets_for(names)) {
    if (std::ranges::count(policy.network.allow, preset, &NetworkRule::preset) == 0) {
      flags += "--allow preset:" + preset + " ";
    }
  }
  if (flags.empty()) return;
  plan.notices.push_back({fmt::format("to let it download this project's packages: corral {}{}",
                                      flags, policy.agent->name)});
}

}  // namespace

int run_command(const Request& request) {
  if (request.clone) return run_in_clone(request, run_command);
  Plan plan = make_plan(request.policy, request.places, request.command);
  plan.run_name = request.name;
  offer_presets(request.policy, plan);
  return supervise(std::move(plan), request.quiet, request.on_record);
}

}  // namespace corral
