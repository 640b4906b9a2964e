#include "agent/setup/survey_setup.h"

#include <algorithm>
#include <iterator>

#include "agent/setup/git_config.h"
#include "agent/setup/grants.h"
#include "agent/setup/package_caches.h"
#include "agent/setup/package_settings.h"
#include "agent/setup/project_references.h"
#include "agent/setup/surroundings.h"
#include "agent/setup/version_managers.h"
#include "base/files.h"
#include "base/path.h"
#include "base/text.h"

namespace corral::agent {
namespace {

constexpr std::size_t kMaxCopiesNoteBytes = 1 << 20;

void carry_package_settings(const policy::Policy& policy, host::HostFacts& host, UserFiles& files,
                            SetupGrants& grants, host::Platform platform) {
  PackageSettings settings = read_package_settings(policy, files);
  use_host_caches(policy, host, files, grants, settings);
  if (platform == host::Platform::Linux) match_pnpm_store(files, settings);
  for (const std::string& path : settings.named_paths) {
    grants.show_programs(shell_quote(path), "a package manager's setting", true);
  }
  for (const std::string& path : settings.unread_files) {
    grants.show(path, "settings that may hold a credential", false);
  }
  for (const std::string& path : settings.files_above) {
    grants.show(path, "settings above the project", false);
  }
  host.setup.home_files.merge(settings.files);
  host.setup.variables.merge(settings.variables);
  host.setup.tokens = std::move(settings.tokens);
  std::ranges::move(settings.problems, std::back_inserter(host.notices));
}

// A copy must go when the host's file does. Only places that have ever had one are looked at
// inside, so a note lists them, between NUL bytes.
void remove_outdated_copies(host::HostFacts& host) {
  auto& copies = host.setup.home_files;
  std::erase_if(copies, [](const auto& file) { return !file.second.text; });
  const std::string note = join_path(
      host.locations.state, "copies.v1/" + std::string(name_of(host.locations.project_state)));
  const std::string noted = read_file(note, kMaxCopiesNoteBytes).value_or("");
  for (const std::string_view place : split(noted, '\0')) {
    if (normalise(join_path("/", place)) == join_path("/", place)) copies[std::string(place)];
  }
  std::string locations;
  for (const auto& [place, copy] : copies) locations.append(place).push_back('\0');
  if (locations != noted) host.setup.notes[note] = locations;
}

}  // namespace

void survey_setup(const policy::Policy& policy, host::HostFacts& host, host::Platform platform) {
  UserFiles files(host.locations, host.environment, host.once_writable, policy);
  SetupGrants grants(policy, host, files);
  find_project_links(host, grants);
  carry_git_config(policy, host, files, grants);
  carry_package_settings(policy, host, files, grants, platform);
  carry_version_managers(host, files, grants);
  follow_alternates(host, grants);
  follow_project_hooks(host, grants);
  follow_virtual_environments(host, grants);
  if (platform == host::Platform::Linux) find_loopback_names(policy, host, files);
  remove_outdated_copies(host);
  std::ranges::copy(files.left_behind(), std::back_inserter(host.left_behind));
}

}  // namespace corral::agent
