#include "workspace/review/report/patch.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/text.h"

namespace corral::workspace {
namespace {

std::string spelt_for_git(std::string path) {
  for (std::string around; !(around = repository_around(path)).empty();) {
    path.insert(around.size(), ")").insert(around.size() - last_name(around).size(), "(");
  }
  return path;
}

// git passes over a line of attributes of 2,048 bytes, and quoting may take five for a letter.
constexpr std::size_t kMaxPatternPathBytes = 400;

std::string as_pattern(std::string_view path) {
  std::string pattern = "/";
  if (path.size() > kMaxPatternPathBytes) {
    pattern = "**/*";
    path.remove_prefix(std::max(path.rfind('/') + 1, path.size() - kMaxPatternPathBytes));
  }
  for (const char letter : path) {
    if (std::string_view("*?[\\").find(letter) != std::string_view::npos) pattern += '\\';
    pattern += letter;
  }
  return git_quoted(pattern);
}

std::string content_of_side(PendingChanges& pending, const FileChange& change, bool is_after) {
  if (is_after && change.merged) return *change.merged;
  const int top = is_after ? pending.tree.stage_of(change.path) : pending.tree.host();
  return content_at(top, change.path, kMaxPatchedBytes).value_or("");
}

std::string_view git_mode_of(const TreeEntry& entry, mode_t mode) {
  if (entry.is_link()) return "120000";
  return (mode & S_IXUSR) != 0 ? "100755" : "100644";
}

}  // namespace

// The two sides become two commits of nothing but the changed files.
Patch::Patch(PendingChanges& pending, const std::vector<const FileChange*>& changes,
             bool in_repository)
    : git_(pending.git), name_(in_repository ? "refs/repository" : "refs/files") {
  std::string stream;
  for (const bool is_after : {false, true}) {
    stream += fmt::format("commit {}\ncommitter corral <> 0 +0000\ndata 0\ndeleteall\n", name_);
    for (const FileChange* change : changes) {
      const TreeEntry& entry = is_after ? change->staged : change->host;
      if (!entry.has_content() || repository_around(change->path).empty() == in_repository ||
          std::max(change->staged.size, change->host.size) > kMaxPatchedBytes) {
        continue;
      }
      const std::string content = content_of_side(pending, *change, is_after);
      const std::string path = spelt_for_git(change->path);
      stream += fmt::format("M {} inline {}\ndata {}\n",
                            git_mode_of(entry, is_after ? change->mode : entry.mode),
                            git_quoted(path), content.size());
      stream.append(content).append("\n");
      if (has_deceptive_characters(content)) attributes_ += as_pattern(path) + " -diff\n";
      has_deceptive_link_ |= entry.is_link() && has_deceptive_characters(content);
      is_empty_ = false;
    }
  }
  if (is_empty_) return;
  git_.run(
      {{"-c", "fastimport.unpackLimit=0", "fast-import", "--quiet", "--force"}, std::move(stream)});
}

std::vector<PatchEntry> Patch::entries() {
  if (is_empty_) return {};
  return parse_numstat(
      git_.run({{"diff-tree", "-r", "-M", "-z", "--numstat", name_ + "^", name_}}));
}

std::string Patch::text(bool exact) {
  if (is_empty_) return "";
  git_.write("repo/info/attributes", exact ? attributes_ : "");
  GitCall call{
      {"diff-tree", "-r", "-M", "-p", exact ? "--binary" : "--no-ext-diff", name_ + "^", name_}};
  // No attribute applies to a link, so only the whole patch can be made binary.
  if (exact && has_deceptive_link_) {
    call.words.insert(call.words.begin(), {"-c", "diff.default.binary=true"});
  }
  return git_.run(call);
}

}  // namespace corral::workspace
