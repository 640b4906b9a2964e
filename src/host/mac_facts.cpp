#include "host/mac_facts.h"

#include "base/lists.h"
#include "base/path.h"
#include "base/resolve.h"
#include "git/repository.h"
#include "host/guard_list.h"

namespace corral::host {
namespace {

void replace_system_paths(std::vector<KnownPath>& known) {
  using Role = KnownPath::Role;
  std::erase_if(known, [](const KnownPath& path) {
    return path.role == Role::System || path.role == Role::SystemText ||
           path.role == Role::SystemCopy || path.role == Role::Device;
  });
  for (const std::string_view path : built_in_list("system-macos")) {
    known.push_back({Role::System, {std::string(path), FileKind::Folder}});
  }
  // /usr/bin/git and cc only find the chosen Xcode, which may have any name, and run its tools.
  for (const char* link :
       {"/private/var/db/xcode_select_link", "/private/var/select/developer_dir"}) {
    ResolvedPath xcode = resolve(link);
    constexpr std::string_view kWithinApp = ".app/Contents/Developer";
    if (xcode.kind != FileKind::Folder || !xcode.path.ends_with(kWithinApp)) continue;
    xcode.path = std::string(parent_of(parent_of(xcode.path)));
    known.push_back({Role::System, std::move(xcode)});
  }
}

void add_future_guarded(std::string_view prefix, const std::string& folder, MacFacts& facts) {
  if (folder.empty()) return;
  for (const std::string_view entry : guarded_entries(prefix)) {
    const ResolvedPath where = resolve(join_path(folder, entry));
    if (where.kind == FileKind::Missing) facts.future_guarded.push_back(where.path);
  }
}

void add_future_guarded_in(const std::string& folder, MacFacts& facts) {
  const git::Repository repository = git::find_repository(folder);
  add_future_guarded("./", folder, facts);
  add_future_guarded("git/", repository.git_folder, facts);
  if (repository.common_folder != repository.git_folder) {
    add_future_guarded("git/", repository.common_folder, facts);
  }
}

}  // namespace

void recast_for_macos(const policy::Policy& policy, HostFacts& host) {
  host.platform = Platform::Macos;
  host.kernel = {};
  host.limits.cgroup.reset();
  replace_system_paths(host.known);
  add_future_guarded_in(host.locations.project, host.mac);
  add_future_guarded("~/", host.locations.home, host.mac);
  for (const policy::FileRule& rule : policy.fs.rules) {
    const ResolvedPath where = resolve(rule.path);
    host.mac.rule_folders.push_back(where.path);
    if (rule.access == policy::Access::ReadWrite && rule.glob.empty() &&
        where.kind == FileKind::Folder && where.path != host.locations.project &&
        where.path != "/") {
      add_future_guarded_in(where.path, host.mac);
    }
  }
}

}  // namespace corral::host
