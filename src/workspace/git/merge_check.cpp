#include "workspace/git/merge_check.h"

#include <algorithm>
#include <iterator>
#include <set>

#include "base/path.h"
#include "base/text.h"
#include "workspace/entry.h"
#include "workspace/git/history.h"
#include "workspace/git/ignored.h"

namespace corral::workspace {
namespace {

std::set<std::string> paths_between(ScratchGit& git, const std::string& from, const std::string& to,
                                    const std::string& kinds) {
  const std::string names = git.run({{"diff-tree", "-r", "-z", "--no-renames", "--name-only",
                                      "--diff-filter=" + kinds, from, to}});
  std::set<std::string> paths;
  for (const std::string_view name : split(names, '\0')) paths.emplace(name);
  return paths;
}

}  // namespace

bool drops_an_edit(ScratchGit& git, const std::string& editor, const std::string& remover,
                   const std::string& merged) {
  const std::string fork = merge_base(git, editor, remover);
  if (fork.empty()) return false;
  const std::set<std::string> removed = paths_between(git, fork, remover, "D");
  if (removed.empty()) return false;
  const std::set<std::string> edited = paths_between(git, fork, editor, "M");
  const auto is_edited = [&](const std::string& path) { return edited.contains(path); };
  const std::set<std::string> arrived = paths_between(git, remover, merged, "M");
  return std::ranges::count_if(removed, is_edited) >
         std::ssize(arrived) - std::ranges::count_if(arrived, is_edited);
}

std::set<std::string> find_unmergeable(ScratchGit& git, int top,
                                       const std::vector<std::string>& paths) {
  bool has_rules = false;
  for (const std::string& folder : paths.empty() ? PathSet() : folders_around(paths)) {
    const std::string path = join_path(folder, ".gitattributes");
    const std::optional<std::string> text = content_at(top, path, kMaxInspectedBytes);
    if (text) git.write("attributes/" + path, *text);
    has_rules = has_rules || text;
  }
  if (!has_rules) return {};
  GitCall call{{"-C", git.path("attributes"), "check-attr", "--stdin", "-z", "merge"}};
  for (const std::string& path : paths) call.input.append(path).push_back('\0');
  const std::string answer = git.run(call);
  const std::vector<std::string_view> fields = split(answer, '\0');
  std::set<std::string> found;
  for (std::size_t at = 0; at + 2 < fields.size(); at += 3) {
    const std::string_view value = fields[at + 2];
    if (value != "unspecified" && value != "set" && value != "text" && value != "union") {
      found.emplace(fields[at]);
    }
  }
  return found;
}

bool merges_forbidden_file(ScratchGit& git, int top, const std::string& one,
                           const std::string& other) {
  const std::string fork = merge_base(git, one, other);
  if (fork.empty()) return false;
  std::vector<std::string> both;
  std::ranges::set_intersection(paths_between(git, fork, one, "M"),
                                paths_between(git, fork, other, "M"), std::back_inserter(both));
  const std::set<std::string> kept = find_unmergeable(git, top, both);
  if (kept.empty()) return false;
  return std::ranges::any_of(paths_between(git, one, other, "M"),
                             [&](const std::string& path) { return kept.contains(path); });
}

}  // namespace corral::workspace
