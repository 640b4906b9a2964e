#include "run/prepare/make_plan.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "agent/setup/quick_failure.h"
#include "agent/setup/survey_setup.h"
#include "agent/survey_agent.h"
#include "base/files.h"
#include "base/test_switches.h"
#include "host/find_places.h"
#include "host/git_origin.h"
#include "host/helped_programs.h"
#include "host/platform.h"
#include "host/survey.h"
#include "host/writable_history.h"

namespace corral {

Plan make_plan(const Policy& policy, const Places& places, const std::vector<std::string>& command,
               Platform platform, const Invocation& invocation) {
  HostFacts host = survey(policy, places, command, platform, [&](HostFacts& facts) {
    const auto path = facts.environment.find("PATH");
    facts.helped_programs =
        find_helped_programs(path == facts.environment.end() ? "" : path->second);
    survey_setup(policy, facts, platform);
    shorten_retries(policy, command, facts);
    survey_agent(policy, facts, command);
  });
  end_stage("supervisor: survey the host");
  host.kernel.id_mapping = host.account.uid == 0 && platform == Platform::Linux;
  Plan plan = compile(policy, host, command, invocation);
  end_stage("supervisor: compile the plan");
  if (!host.kernel.id_mapping) return plan;

  // Only a plan says which file systems have to support id-mapping.
  std::vector<std::string> mapped;
  for (const Mount& mount : plan.launch.mounts) {
    if (mount.map_owner && !mount.is_cover()) {
      mapped.push_back(mount.kind == Mount::Kind::Home ? mount.source : mount.path);
    }
  }
  if (mapped.empty()) mapped.push_back(places.project);
  if (can_map_owners(mapped)) return plan;
  host.kernel.id_mapping = false;
  find_root_only(host.known);
  return compile(policy, host, command, invocation);
}

void prepare_host(const Plan& plan) {
  for (const std::string& folder : plan.run.own_folders) {
    // An earlier command may have closed its own home.
    if (access(folder.c_str(), R_OK | X_OK) < 0 && errno == EACCES) chmod(folder.c_str(), S_IRWXU);
    make_folders(folder);
  }
  for (const auto& [path, text] : plan.run.state_notes) store_file(path, text);
  note_repository(plan.places);
  note_origin(plan.places);
  extend_writable_history(plan.places.state, writable_grants(plan.launch));
}

}  // namespace corral
