#include "agent/setup_search.h"

#include <sys/stat.h>

#include <algorithm>
#include <optional>

#include "agent/arguments.h"
#include "agent/command_needs.h"
#include "agent/own_sandbox.h"
#include "agent/references.h"
#include "agent/settings_text.h"
#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "host/locations.h"
#include "policy/glob.h"

namespace corral::agent {
namespace {

// A file above the project may be another user's, or part of a repository around it.
std::optional<std::string> reach_of_inherited(const std::string& path, std::string_view folder,
                                              const host::HostFacts& host) {
  struct stat status {};
  if (lstat(path.c_str(), &status) < 0 || status.st_uid != host.account.uid) {
    return std::string(is_within(host.locations.home, folder) ? "" : folder);
  }
  for (; !is_within(host.locations.home, folder); folder = parent_of(folder)) {
    if (has_entry(join_path(folder, ".git"))) return std::string(folder);
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> expand_profile_path(const std::string& pattern, const AgentHome& home) {
  if (!policy::is_glob(name_of(pattern))) return {pattern};
  const std::string_view folder = parent_of(pattern);
  std::vector<std::string> paths;
  for (const FolderEntry& entry : entries_of(AT_FDCWD, home.locate(folder))) {
    if (!entry.name.starts_with('.') && policy::matches_name(name_of(pattern), entry.name)) {
      paths.push_back(folder.empty() ? entry.name : join_path(folder, entry.name));
    }
  }
  return paths;
}

void SetupSearch::show_listed() const {
  for (const std::string& pattern : profile.setup) {
    std::optional<ResolvedPath> folder;  // resolved once for all its entries
    for (const std::string& path : expand_profile_path(pattern, home)) {
      struct stat status {};
      const std::string located = home.locate(path);
      if (host.agent.files.contains(path) || lstat(located.c_str(), &status) < 0) continue;
      if (!folder) folder = resolve(std::string(parent_of(located)));
      const auto where = mounts.admit_source(
          path, S_ISLNK(status.st_mode)
                    ? resolve(located)
                    : ResolvedPath{join_path(folder->path, name_of(located)),
                                   kind_of_mode(status.st_mode), folder->links});
      if (where) references.show_listed(join_path(host.locations.home, path), *where);
    }
  }
}

void SetupSearch::show_inherited() const {
  const host::Locations& locations = host.locations;
  if (!host::can_be_project(locations)) return;
  for (std::string_view folder = locations.project; folder != "/";) {
    folder = parent_of(folder);
    for (const std::string& name : profile.inherited) {
      const std::string path = join_path(folder, name);
      // The agent's own folder in the home has come along already.
      const bool is_own = folder == locations.home && name.find('/') != std::string::npos;
      if (is_own || !has_entry(path)) continue;
      if (is_within(path, locations.home) && mounts.is_left_out(relative_to(path, locations.home)))
        continue;
      const ResolvedPath where = resolve(path);
      const std::optional<std::string> reach = reach_of_inherited(path, folder, host);
      if (reach && !is_within(where.path, folder)) {
        mounts.leave_behind(mounts.shown(path) + ", a link that may not be yours",
                            "--ro " + shell_quote(path));
      } else if (!is_within(locations.project, where.path) && mounts.admits(where)) {
        references.show_listed(path, where, reach);
      }
    }
  }
}

void SetupSearch::follow_arguments(const std::vector<std::string>& command) const {
  const Referrer from{.place = join_path(host.locations.current, "arguments")};
  const policy::Names flags(profile.file_flags.begin(), profile.file_flags.end());
  for (const FlagValue& flag : find_flag_values(command, flags)) {
    const std::string_view value = trim(flag.value);
    if (!value.starts_with('{')) {
      references.add_file(value.substr(value.starts_with('@') ? 1 : 0), from);
      continue;
    }
    protocol::ValueTree settings =
        parse_settings(SettingsFormat::Json, value, {.source = "an argument"});
    references.add_settings(settings, from);
  }
  if (name_of(profile.program) != "codex") return;
  for (const FlagValue& flag : find_flag_values(command, {"-c", "--config"})) {
    protocol::ValueTree settings = parse_codex_override(flag.value);
    references.add_settings(settings, from);
  }
}

void SetupSearch::follow_variables(const policy::Policy& policy) const {
  for (const std::string& name : profile.file_variables) {
    const auto set = host.environment.find(name);
    if (set == host.environment.end() || !is_passed_in(policy, name)) continue;
    for (const std::string_view path : split(set->second, ',')) {
      references.add_file(trim(path), {.place = join_path(host.locations.current, name)});
    }
  }
}

void SetupSearch::check_project_files() const {
  constexpr std::size_t kMostBytes = 1 << 20;
  if (!host::can_be_project(host.locations)) return;
  for (const std::string& name : profile.project_settings) {
    const std::string path = join_path(host.locations.project, name);
    protocol::ValueTree settings = peek_at_settings(path, host.locations);
    references.add_settings(settings, {path, path, ""});
  }
  if (profile.instructions.empty()) return;
  const std::string path = join_path(host.locations.project, name_of(profile.instructions.front()));
  references.add_instructions(read_no_links(AT_FDCWD, path, kMostBytes).value_or(""),
                              {path, path, ""});
}

}  // namespace corral::agent
