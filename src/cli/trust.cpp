#include "host/trust.h"

#include <fmt/format.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/commands.h"
#include "host/changed_policy.h"
#include "host/find_locations.h"
#include "host/git_origin.h"
#include "host/git_remotes.h"
#include "run/prepare/policy_files.h"

namespace corral::cli {

int trust_main(const Words& words) {
  parse_arguments({.synopsis = "corral trust",
                   .summary = "Trust the project's policy and its bases, as they are now.",
                   .flags = {{"--yes", "", "Ask for no confirmation"}}},
                  words);
  const host::Locations locations = host::find_locations();
  if (host::accept_changed_policy(locations)) {
    write_all(STDOUT_FILENO, "Accepted the change that was made to the policy during a run\n");
    if (!run::has_project_policy(locations)) return 0;
  }
  const std::optional<std::string> origin = host::trust_origin(locations);
  if (origin) write_all(STDOUT_FILENO, fmt::format("Trusted origin, for --branch: {}\n", *origin));
  const std::vector<std::string> remotes = host::trust_remotes(locations);
  for (const std::string& remote : remotes) {
    write_all(STDOUT_FILENO, fmt::format("Trusted, for --git-ssh: {}\n", remote));
  }
  if ((origin || !remotes.empty()) && !run::has_project_policy(locations)) return 0;
  const run::ProjectPolicy project = run::inspect_project_policy(locations);
  host::record_trust(locations, project.files);

  std::string text;
  for (const policy::PolicyText& file : project.files) {
    text += fmt::format("Trusted {}\n", printable(abbreviate(file.path, locations.home)));
  }
  for (const policy::Setting<std::string>& widening : project.widenings) {
    text += fmt::format("  {}  {}\n", printable(widening.origin.text()), printable(widening.value));
  }
  text += project.widenings.empty() ? "It only narrows the sandbox, so it did not need trust.\n"
                                    : "Any edit takes the trust away.\n";
  write_all(STDOUT_FILENO, text);
  return 0;
}

}  // namespace corral::cli
