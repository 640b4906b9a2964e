#pragma once

// What git prints. The paths, subjects and contents in it are the sandbox's.

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace corral::workspace {

struct CommitLine {
  std::string id;
  std::string subject;
};

struct CommittedVersion {
  std::string mode;
  std::string id;

  [[nodiscard]] bool is_blob() const { return mode.starts_with("10") || mode.starts_with("12"); }
};

struct CommittedChange {
  std::string path;
  CommittedVersion before;  // in the first parent
  CommittedVersion after;
};

struct PatchEntry {
  std::string path;
  std::string renamed_from;
  std::optional<std::size_t> added;  // lines; nothing for a binary
  std::optional<std::size_t> removed;
};

// Of `diff-tree -z`, or of `log -z --raw -c --format="@%H %s"`. Adds to both lists.
void parse_raw_changes(std::string_view output, std::vector<CommitLine>& commits,
                       std::vector<CommittedChange>& changes);

// Of `diff-tree -z --numstat`.
std::vector<PatchEntry> parse_numstat(std::string_view output);

// Of `ls-tree -z`, by path.
std::map<std::string, CommittedVersion> parse_tree_listing(std::string_view output);

// The size in a line of `cat-file --batch-check`, "ID blob SIZE".
std::optional<std::size_t> blob_size(std::string_view line);

// Of `cat-file --batch`, up to the first answer that is not a whole blob.
std::vector<std::string_view> parse_blobs(std::string_view output);

}  // namespace corral::workspace
