#include "git/tips.h"

#include <cerrno>

#include "base/files.h"
#include "base/git_names.h"
#include "base/path.h"
#include "base/text.h"
#include "git/repository.h"

namespace corral::git {
namespace {

constexpr std::size_t kMaxRefFileBytes = 64 << 20;
constexpr int kMaxRefDepth = 64;
constexpr std::string_view kReviewBranches = "refs/heads/corral/";

std::string leading_id(std::string_view line) {
  return lowercase(line.substr(0, line.find_first_of(" \t\r")));
}

class TipReader {
 public:
  explicit TipReader(const std::string& folder)
      : top_(open_no_links(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY)) {}

  Tips read() {
    tips_.is_whole = list("reftable").empty();
    read_heads(".");
    for (const FolderEntry& entry : list("worktrees")) {
      if (entry.kind == FolderEntry::Kind::Folder) read_heads("worktrees/" + entry.name);
    }
    read_refs("refs", 0);
    read_file_of_ids("packed-refs");
    for (RefMove& move : parse_ref_moves(text_of("logs/refs/stash"))) add(std::move(move.to), "");
    const std::string shallow = text_of("shallow");
    for (const std::string_view line : split(shallow, '\n')) {
      if (is_object_id(leading_id(line))) tips_.shallow.insert(leading_id(line));
    }
    return std::move(tips_);
  }

 private:
  void note_failure() { tips_.is_whole = tips_.is_whole && errno == ENOENT; }

  std::vector<FolderEntry> list(const std::string& path) {
    auto entries = read_folder(open_no_links(top_.get(), path, O_RDONLY | O_DIRECTORY));
    if (!entries) note_failure();
    return std::move(entries).value_or(std::vector<FolderEntry>());
  }

  std::string text_of(const std::string& path) {
    auto text = read_no_links(top_.get(), path, kMaxRefFileBytes);
    if (!text) note_failure();
    return std::move(text).value_or("");
  }

  void add(std::string id, std::string_view name) {
    if (!is_object_id(id)) return;
    if (tips_.ids.size() + tips_.unjudged.size() >= kMaxTips) {
      tips_.is_whole = false;
      return;
    }
    (name.starts_with(kReviewBranches) ? tips_.unjudged : tips_.ids).insert(std::move(id));
  }

  // Each line begins with an id. In packed-refs the ref's name follows.
  void read_file_of_ids(const std::string& path) {
    const std::string text = text_of(path);
    for (const std::string_view line : split(text, '\n')) {
      if (line.starts_with("ref:") && !trim(line.substr(4)).starts_with("refs/")) {
        tips_.is_whole = false;
      }
      add(leading_id(line), path == "packed-refs" ? line.substr(line.find(' ') + 1) : path);
    }
  }

  void read_heads(const std::string& folder) {
    for (const FolderEntry& entry : list(folder)) {
      if (entry.name.ends_with("HEAD")) read_file_of_ids(folder + "/" + entry.name);
    }
  }

  void read_refs(const std::string& folder, int depth) {
    tips_.is_whole = tips_.is_whole && depth < kMaxRefDepth;
    for (const FolderEntry& entry : list(folder)) {
      if (!tips_.is_whole) return;
      const std::string path = join_path(folder, entry.name);
      if (entry.kind == FolderEntry::Kind::Folder) {
        read_refs(path, depth + 1);
      } else {
        read_file_of_ids(path);
      }
    }
  }

  Fd top_;
  Tips tips_;
};

}  // namespace

Tips read_tips(const std::string& folder) {
  return TipReader(folder).read();
}

std::string read_head(const std::string& work_tree) {
  const Repository repository = find_repository(work_tree);
  if (repository.git_folder.empty()) return "";
  const auto text_of = [](const std::string& folder, std::string_view name) {
    return read_no_links(AT_FDCWD, join_path(folder, name), kMaxRefFileBytes).value_or("");
  };
  std::string line(trim(text_of(repository.git_folder, "HEAD")));
  if (line.starts_with("ref: refs/") && line.find("..") == std::string::npos) {
    const std::string name = line.substr(line.find(' ') + 1);
    line = trim(text_of(repository.common_folder, name));
    const std::string packed = line.empty() ? text_of(repository.common_folder, "packed-refs") : "";
    for (const std::string_view entry : split(packed, '\n')) {
      if (entry.substr(entry.find(' ') + 1) == name) line = leading_id(entry);
    }
  }
  return is_object_id(line) ? line : "";
}

std::vector<RefMove> parse_ref_moves(std::string_view text) {
  std::vector<RefMove> moves;
  for (const std::string_view line : split(text, '\n')) {
    RefMove move{leading_id(line), leading_id(line.substr(line.find(' ') + 1))};
    if (is_object_id(move.from) && is_object_id(move.to)) moves.push_back(std::move(move));
  }
  return moves;
}

}  // namespace corral::git
