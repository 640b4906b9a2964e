#include "run/prepare/make_plan.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "agent/setup/quick_failure.h"
#include "agent/setup/survey_setup.h"
#include "agent/survey_agent.h"
#include "base/files.h"
#include "base/test_switches.h"
#include "git/worktrees.h"
#include "host/find_locations.h"
#include "host/git_origin.h"
#include "host/helped_programs.h"
#include "host/image_facts.h"
#include "host/platform.h"
#include "host/survey.h"
#include "host/writable_history.h"
#include "run/prepare/apply_floor.h"
#include "run/prepare/windows.h"

namespace corral::run {

plan::Plan make_plan(const policy::Policy& asked, const host::Locations& locations,
                     const std::vector<std::string>& command, host::Platform platform,
                     const plan::Invocation& invocation) {
  // Again, for whatever was added to the policy since it was loaded.
  policy::Policy policy = asked;
  apply_floor(policy);
  host::HostFacts host =
      host::survey(policy, locations, command, platform, [&](host::HostFacts& facts) {
        const auto path = facts.environment.find("PATH");
        facts.helped_programs =
            host::find_helped_programs(path == facts.environment.end() ? "" : path->second);
        facts.other_work_trees = git::other_work_trees(locations.project);
        agent::survey_setup(policy, facts, platform);
        agent::shorten_retries(policy, command, facts);
        agent::survey_agent(policy, facts, command);
        if (policy.image) host::survey_image(policy, command.empty(), facts);
      });
  end_stage("supervisor: survey the host");
  host.kernel.id_mapping = host.account.uid == 0 && platform == host::Platform::Linux;
  plan::Plan plan = plan::compile(policy, host, command, invocation);
  refuse_beyond_linux(plan, host.environment);
  end_stage("supervisor: compile the plan");
  if (!host.kernel.id_mapping) return plan;

  // Only a plan says which file systems have to support id-mapping.
  std::vector<std::string> mapped;
  for (const plan::Mount& mount : plan.launch.mounts) {
    if (mount.map_owner && !mount.is_cover()) {
      mapped.push_back(mount.kind == plan::Mount::Kind::Home ? mount.source : mount.path);
    }
  }
  if (mapped.empty()) mapped.push_back(locations.project);
  if (host::can_map_owners(mapped)) return plan;
  host.kernel.id_mapping = false;
  host::find_root_only(host.known);
  return plan::compile(policy, host, command, invocation);
}

void prepare_host(const plan::Plan& plan) {
  for (const std::string& folder : plan.run.own_folders) {
    // An earlier command may have closed its own home.
    if (access(folder.c_str(), R_OK | X_OK) < 0 && errno == EACCES) chmod(folder.c_str(), S_IRWXU);
    make_folders(folder);
  }
  for (const auto& [path, text] : plan.run.state_notes) store_file(path, text);
  host::note_repository(plan.locations);
  host::note_origin(plan.locations);
  host::extend_writable_history(plan.locations.state, plan::writable_grants(plan.launch));
}

}  // namespace corral::run
