#include "agent/setup/project_references.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "agent/setup/credentials.h"
#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "git/config.h"
#include "git/references.h"
#include "git/repository.h"
#include "host/find_locations.h"
#include "host/toolchains.h"
#include "host/writable_history.h"

namespace corral::agent {
namespace {

constexpr std::size_t kMostObjectStores = 256;
constexpr int kDeepestSubmodule = 8;

// Whether `source` named `target` before a sandbox could write it. The notes hold paths between NUL
// bytes, and like trust they outlast `corral clean`.
bool predates_sandboxes(host::HostFacts& host, const std::string& source,
                        const std::string& target) {
  const std::string note =
      join_path(host.locations.state, "references.v1/" + host::state_name(source));
  if (!host::was_writable(host.once_writable, source)) {
    host.setup.notes[note].append(target).push_back('\0');
    return true;
  }
  const std::string noted = read_file(note, git::kMaxGitFileBytes).value_or("");
  return std::ranges::count(split(noted, '\0'), target) > 0;
}

bool is_object_store(const std::string& path) {
  return name_of(path) == "objects" && has_entry(join_path(parent_of(path), "HEAD"));
}

class AlternatesFollower {
 public:
  AlternatesFollower(host::HostFacts& host, SetupGrants& grants) : host_(host), grants_(grants) {}

  // False if the store borrows from none.
  bool follow(const std::string& objects) {
    if (seen_.size() == kMostObjectStores || !seen_.insert(objects).second) return false;
    const std::string list = join_path(objects, "info/alternates");
    const std::string text = read_no_links(AT_FDCWD, list, git::kMaxGitFileBytes).value_or("");
    std::vector<std::string_view> lines = split(text, '\n');
    lines.resize(std::min(lines.size(), kMostObjectStores));
    for (const std::string_view line : lines) {
      const std::string named = path_from(objects, line);
      const std::string store = resolve(named).path;
      if (line.starts_with('#') || !is_object_store(store)) continue;
      const bool may_grant = predates_sandboxes(host_, list, store);
      grants_.show(may_grant ? store : named, "git's borrowed objects", may_grant);
      if (!grants_.is_visible(store)) continue;
      grants_.add_links(named);
      follow(store);
    }
    return !text.empty();
  }

  // A submodule's name may have slashes, so not every folder under modules/ is a repository.
  void follow_submodules(const std::string& folder, int depth) {
    const Fd opened = open_no_links(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY);
    if (!opened || depth > kDeepestSubmodule) return;
    for (const FolderEntry& entry : entries_of(opened.get())) {
      if (entry.kind != FolderEntry::Kind::Folder || ++folders_ > kMostObjectStores) continue;
      const std::string path = join_path(folder, entry.name);
      const bool is_repository = is_object_store(join_path(path, "objects"));
      if (is_repository) follow(join_path(path, "objects"));
      follow_submodules(is_repository ? join_path(path, "modules") : path, depth + 1);
    }
  }

 private:
  host::HostFacts& host_;
  SetupGrants& grants_;
  std::set<std::string> seen_;
  std::size_t folders_ = 0;
};

bool holds_hook(const std::string& folder) {
  return std::ranges::any_of(entries_of(AT_FDCWD, folder), [&](const FolderEntry& entry) {
    return matches_any_name("pre-* post-* *-msg", entry.name) &&
           access(join_path(folder, entry.name).c_str(), X_OK) == 0;
  });
}

// These hold nothing but Pythons, so it does no harm if a sandbox chooses among them.
bool is_managed_python(const host::Locations& locations, const std::string& path) {
  constexpr auto kStores = std::to_array<std::string_view>(
      {".local/share/uv/python", ".pyenv/versions", ".local/share/mise/installs/python",
       ".asdf/installs/python", ".rye/py", ".local/share/pdm/python", ".local/share/hatch/pythons",
       ".local/share/pypoetry/python"});
  return std::ranges::any_of(kStores, [&](std::string_view store) {
    return is_within(path, join_path(locations.home, store));
  });
}

void follow_virtual_environment(host::HostFacts& host, SetupGrants& grants,
                                const std::string& folder) {
  const std::string python = join_path(folder, "bin/python");
  if (!has_entry(python)) return;
  const ResolvedPath where = resolve(python);
  if (where.kind != FileKind::File) return;
  // The way on from the last link in the project, which is all that a sandbox could have changed.
  std::string outside;
  for (const Link& link : where.links) {
    if (!is_within(link.path, host.locations.project)) continue;
    outside = path_from(parent_of(link.path), link.target);
  }
  if (outside.empty() || resolve(outside).path != where.path) return;
  if (!grants.is_visible(where.path) && (is_managed_python(host.locations, where.path) ||
                                         predates_sandboxes(host, python, where.path))) {
    host::add_interpreter(host, where.path);
  }
  if (grants.is_visible(where.path)) return grants.add_links(outside);
  grants.show(std::string(parent_of(parent_of(where.path))),
              "the Python of " + std::string(name_of(folder)), false);
}

}  // namespace

void follow_alternates(host::HostFacts& host, SetupGrants& grants) {
  const std::string common = git::find_repository(host.locations.project).common_folder;
  AlternatesFollower alternates(host, grants);
  if (!common.empty() && alternates.follow(join_path(common, "objects"))) {
    alternates.follow_submodules(join_path(common, "modules"), 0);
  }
}

void follow_project_hooks(host::HostFacts& host, SetupGrants& grants) {
  const std::string common = git::find_repository(host.locations.project).common_folder;
  if (common.empty()) return;
  const std::string config = join_path(common, "config");
  const std::string text = read_no_links(AT_FDCWD, config, git::kMaxGitFileBytes).value_or("");
  const git::GitReferences named =
      git::find_git_references(git::parse_git_config(text), config, host.locations.home);
  for (const std::string& file : named.includes) {
    grants.show(file, "a file that the project's git config includes", false);
  }
  const std::string usual = join_path(common, "hooks");
  std::vector<std::string> hooks = named.hook_folders;
  hooks.push_back(usual);
  for (const FolderEntry& entry : entries_of(AT_FDCWD, usual)) {
    if (entry.kind == FolderEntry::Kind::Link) hooks.push_back(join_path(usual, entry.name));
  }
  // git passes over a hook that it cannot see, and says nothing.
  for (const std::string& path : hooks) {
    const ResolvedPath where = resolve(path_from(host.locations.project, path));
    if (grants.is_visible(where.path)) continue;
    const bool is_hook =
        where.kind == FileKind::Folder
            ? holds_hook(where.path)
            : where.kind == FileKind::File && host::start_of_file(where.path).starts_with("#!");
    if (!is_hook) continue;
    if (!predates_sandboxes(host, config, where.path)) {
      grants.show(where.path, "the project's hooks", false);
    } else if (where.kind == FileKind::Folder) {
      grants.show_hooks(where.path, "the project's hooks", true);
    } else {
      grants.show_programs(shell_quote(where.path), "the project's hooks", true);
    }
    if (grants.is_visible(where.path)) grants.add_links(path_from(host.locations.project, path));
  }
}

void follow_virtual_environments(host::HostFacts& host, SetupGrants& grants) {
  const host::Locations& locations = host.locations;
  std::set<std::string> environments;
  for (const std::string& folder : {locations.project, locations.current}) {
    for (const char* name : {".venv", "venv", "env"}) environments.insert(join_path(folder, name));
  }
  if (const auto active = host.environment.find("VIRTUAL_ENV");
      active != host.environment.end() && active->second.starts_with('/')) {
    environments.insert(resolve(active->second).path);
  }
  for (const std::string& folder : environments) {
    if (is_within(folder, locations.project)) follow_virtual_environment(host, grants, folder);
  }
}

}  // namespace corral::agent
