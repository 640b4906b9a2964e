#include "host/guards.h"

#include "base/path.h"
#include "host/lists.h"
#include "host/resolve.h"

namespace corral {
namespace {

void guard_if_present(const std::string& path, std::vector<KnownPath>& known) {
  ResolvedPath where = resolve(path);
  if (where.kind != FileKind::Missing || !where.links.empty()) {
    known.push_back({KnownPath::Role::Guarded, std::move(where)});
  }
}

void guard_listed(std::string_view prefix, const std::string& folder,
                  std::vector<KnownPath>& known) {
  static const std::vector<std::string_view> kListed = built_in_list("guarded");
  for (const std::string_view entry : kListed) {
    if (entry.starts_with(prefix)) {
      guard_if_present(join_path(folder, entry.substr(prefix.size())), known);
    }
  }
}

}  // namespace

void find_guarded_in_folder(const std::string& folder, const Repository& repository,
                            std::vector<KnownPath>& known) {
  guard_listed("./", folder, known);
  const std::string dot_git = join_path(folder, ".git");
  if (repository.git_folder != dot_git) {
    // A file or link that redirects git. A link is pinned by the paths that lead through it.
    const bool is_file = resolve(dot_git).kind == FileKind::File;
    is_file ? guard_if_present(dot_git, known) : guard_listed("git/", dot_git, known);
  }
  if (repository.git_folder.empty()) return;
  guard_listed("git/", repository.git_folder, known);
  if (repository.common_folder != repository.git_folder) {
    guard_listed("git/", repository.common_folder, known);
    // These belong to the other work trees.
    guard_if_present(join_path(repository.common_folder, "worktrees"), known);
    guard_if_present(join_path(repository.common_folder, "modules"), known);
  }
}

void find_guarded_in_home(const std::string& home, std::vector<KnownPath>& known) {
  guard_listed("~/", home, known);
}

}  // namespace corral
