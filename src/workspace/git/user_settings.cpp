#include "workspace/git/user_settings.h"

#include <algorithm>

#include "agent/setup/git_config.h"
#include "agent/setup/project_references.h"
#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "git/parsers.h"
#include "git/repository.h"
#include "host/environment.h"
#include "host/writable_history.h"
#include "sandbox/tool.h"

namespace corral::workspace {
namespace {

std::vector<git::GitSetting> ask_git_for_user_settings(const host::HostFacts& host,
                                                       const std::string& home) {
  store_file(join_path(home, ".gitconfig"), host.git.config);
  for (const auto& [place, copy] : host.setup.home_files) {
    if (copy.text) store_file(join_path(home, place), *copy.text);
  }
  const git::Repository repository = git::find_repository(host.locations.project);
  sandbox::ToolRequest request{
      .command = {"git", "config", "--null", "--show-scope", "--get-regexp",
                  R"(^(user\.(name|email)|core\.excludesfile)$)"},
      .readable = {home},
      .environment = {{"HOME", home}}};
  if (!repository.git_folder.empty()) {
    request.readable.push_back(repository.common_folder);
    request.environment["GIT_DIR"] = repository.git_folder;
  }
  const std::string output = sandbox::run_confined(host.locations, request).output;
  const std::vector<std::string_view> fields = split(output, '\0');
  std::vector<git::GitSetting> settings;
  for (std::size_t at = 0; at + 1 < fields.size(); at += 2) {
    const std::string_view text = fields[at + 1];
    const std::size_t dot = text.find('.');
    const std::size_t end = text.find('\n');
    if (fields[at] != "global" || end == std::string_view::npos || dot > end) continue;
    settings.push_back({std::string(text.substr(0, dot)), "",
                        std::string(text.substr(dot + 1, end - dot - 1)),
                        std::string(text.substr(end + 1))});
  }
  return settings;
}

}  // namespace

UserGitSettings find_user_git_settings(const host::Locations& locations,
                                       const std::string& scratch) {
  const policy::Policy policy;
  host::HostFacts host;
  host.locations = locations;
  host.environment = host::host_environment();
  host.once_writable = host::read_writable_history(locations.state);
  agent::UserFiles files(host.locations, host.environment, host.once_writable, policy);
  agent::SetupGrants grants(policy, host, files);
  UserGitSettings found;
  agent::follow_alternates(host, grants);
  for (const host::KnownPath& known : host.known) {
    if (known.role == host::KnownPath::Role::Toolchain)
      found.borrowed_stores.push_back(known.where.path);
  }
  const std::string common = git::find_repository(locations.project).common_folder;
  if (!common.empty()) host.known.push_back({host::KnownPath::Role::Repository, {common}});
  agent::carry_git_config(policy, host, files, grants);

  std::vector<git::GitSetting> own = git::read_config(host.git.config).settings;
  if (std::ranges::count(own, "includeif", &git::GitSetting::section) > 0) {
    own = ask_git_for_user_settings(host, scratch);
  }
  std::vector<git::GitSetting> settings =
      git::read_config(read_file("/etc/gitconfig", git::kMaxGitFileBytes).value_or("")).settings;
  settings.insert(settings.end(), own.begin(), own.end());
  found.ignore = host.setup.home_files[".config/git/ignore"].text.value_or("");
  for (const git::GitSetting& setting : settings) {
    const std::string name = setting.name();
    if (name == "user.name" || name == "user.email") found.identity.push_back(setting);
    if (name != "core.excludesfile") continue;
    const std::string& value = setting.value;
    const std::string path =
        resolve(value.starts_with("~/") ? join_path(locations.home, value.substr(2))
                                        : path_from(locations.project, value))
            .path;
    found.ignore =
        grants.is_visible(path) ? read_file(path, git::kMaxGitFileBytes).value_or("") : "";
  }
  return found;
}

}  // namespace corral::workspace
