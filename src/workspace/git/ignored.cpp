#include "workspace/git/ignored.h"

#include <fcntl.h>

#include <algorithm>
#include <set>

#include "base/files.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "base/text.h"
#include "git/config.h"

namespace corral::workspace {
namespace {

std::string without_slash(std::string_view path) {
  return std::string(path.substr(0, path.size() - (path.ends_with('/') ? 1 : 0)));
}

bool has_rules(std::string_view text) {
  for (const std::string_view line : split(text, '\n')) {
    if (!trim(line).empty() && !line.starts_with('#')) return true;
  }
  return false;
}

// git gets a tree of nothing but the rules, so the time does not grow with the project.
bool lay_out_rules(ScratchGit& git, const StagedTree& tree, const PathSet& folders,
                   const IgnoreQuery& query) {
  TextMap files;
  if (!query.common_folder.empty()) {
    files["repo/info/exclude"] = git.global_ignore() + "\n" +
                                 content_at(open_tree_folder(AT_FDCWD, query.common_folder).get(),
                                            "info/exclude", git::kMaxGitFileBytes)
                                     .value_or("");
  }
  for (const std::string& folder : folders) {
    const std::string path = join_path(folder, ".gitignore");
    if (std::ranges::count(split(folder, '/'), ".gitignore") > 0 || !tree.entry(path).is_file()) {
      continue;
    }
    files["rules/" + path] = tree.content(path, kMaxInspectedBytes).value_or("");
  }
  std::erase_if(files, [](const auto& file) { return !has_rules(file.second); });
  if (files.empty()) return false;
  remove_tree(git.top(), "rules");
  make_folders(git.path("rules"));
  for (const auto& [path, text] : files) git.write(path, text);
  return true;
}

PathSet ask_git_what_is_ignored(ScratchGit& git, const std::vector<std::string>& paths,
                                const PathSet& folders) {
  // "./" keeps a name such as ":x" from being read as pathspec magic.
  GitCall call{{"-C", git.path("rules"), "check-ignore", "--no-index", "--stdin", "-z"}};
  for (const std::string& path : paths) call.input.append("./").append(path).push_back('\0');
  for (const std::string& folder : folders) {
    if (!folder.empty()) call.input.append("./").append(folder).append("/").push_back('\0');
  }
  const sandbox::ToolResult result = git.attempt(call);
  if (result.status > 1)
    throw Error("git check-ignore failed: " + std::string(trim(result.errors)));
  PathSet ignored;
  for (const std::string_view path : split(result.output, '\0')) {
    ignored.insert(without_slash(path.substr(std::min<std::size_t>(2, path.size()))));
  }
  return ignored;
}

void drop_tracked(ScratchGit& git, const IgnoreQuery& query, TextMap& roots) {
  const Fd project = open_tree_folder(AT_FDCWD, git.locations().project);
  PathSet on_host;
  for (const auto& [path, root] : roots) on_host.insert(root);
  std::erase_if(on_host, [&](const auto& root) { return !entry_at(project.get(), root).exists(); });
  if (on_host.empty() || query.git_folder.empty()) return;
  GitCall call{{"ls-files", "-z", "--"}, "", {{"GIT_LITERAL_PATHSPECS", "1"}}};
  if (on_host.size() < 100) call.words.insert(call.words.end(), on_host.begin(), on_host.end());
  const std::string tracked =
      git.attempt(with_index(call, join_path(query.git_folder, "index"))).output;
  for (const std::string_view path : split(tracked, '\0')) roots.erase(std::string(path));
}

}  // namespace

PathSet folders_around(const std::vector<std::string>& paths) {
  PathSet folders = {""};
  for (const std::string& path : paths) {
    for (std::string folder = folder_of(without_slash(path)); folders.insert(folder).second;) {
      folder = folder_of(folder);
    }
  }
  return folders;
}

TextMap find_ignored(ScratchGit& git, const StagedTree& tree, const IgnoreQuery& query) {
  const PathSet folders = folders_around(query.paths);
  if (query.paths.empty() || !lay_out_rules(git, tree, folders, query)) return {};
  const PathSet ignored = ask_git_what_is_ignored(git, query.paths, folders);
  TextMap roots;
  for (const std::string& asked : query.paths) {
    const std::string path = without_slash(asked);
    if (!ignored.contains(path)) continue;
    std::string root = path;
    while (ignored.contains(folder_of(root)) && !folder_of(root).empty()) root = folder_of(root);
    roots[path] = root;
  }
  drop_tracked(git, query, roots);
  return roots;
}

}  // namespace corral::workspace
