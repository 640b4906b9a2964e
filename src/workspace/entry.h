#pragma once

// Files in a tree that may be hostile. Every path is relative to a descriptor, and no link on it is
// followed.

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/fd.h"
#include "base/path.h"

namespace corral::workspace {

// What is at a path.
struct TreeEntry {
  enum class Kind : std::uint8_t { Missing, File, Folder, Link, Special };

  Kind kind = Kind::Missing;
  std::uint32_t mode = 0;  // the nine permission bits
  std::uint64_t size = 0;
  std::uint64_t modified = 0;  // in nanoseconds
  std::uint64_t changed = 0;
  std::uint64_t inode = 0;
  std::uint32_t user = 0;
  std::uint32_t group = 0;
  std::uint64_t digest = 0;  // of a file's content or a link's target; 0 until it is needed
  std::uint64_t links = 0;   // how many names it has; not stored

  [[nodiscard]] bool exists() const { return kind != Kind::Missing; }
  [[nodiscard]] bool is_file() const { return kind == Kind::File; }
  [[nodiscard]] bool is_folder() const { return kind == Kind::Folder; }
  [[nodiscard]] bool is_link() const { return kind == Kind::Link; }
  [[nodiscard]] bool has_content() const { return is_file() || is_link(); }

  // The mode that it is applied with: its owner can always read a file, and list and enter a
  // folder.
  [[nodiscard]] std::uint32_t usable_mode() const;
  // The same kind, mode and size, and so the same if the content is.
  [[nodiscard]] bool resembles(const TreeEntry& other) const;

  // And the same time of change, so that the content need not be read.
  [[nodiscard]] bool is_unedited(const TreeEntry& earlier) const;

  void write(ByteWriter& bytes) const;
  static TreeEntry read(ByteReader& bytes);
};

// parent_of() and name_of(), as strings for a system call or a map.
inline std::string folder_of(std::string_view path) {
  return std::string(parent_of(path));
}
inline std::string last_name(std::string_view path) {
  return std::string(name_of(path));
}

// An empty Fd if it is missing, or is not a folder, or lies beyond a link.
Fd open_tree_folder(int top, const std::string& path);
Fd open_tree_file(int top, const std::string& path);  // throws unless it is a regular file

TreeEntry entry_in(int folder, const std::string& name);
TreeEntry entry_at(int top, const std::string& path);
std::vector<std::string> names_in(int folder, const std::string& shown);  // sorted

// A file's bytes or a link's target. Nothing if it is neither, or is longer than `limit`.
std::optional<std::string> content_at(int top, const std::string& path, std::size_t limit);

// Whether two files or links of one kind and size have the same bytes. Holes take no time.
bool has_same_content(int top, const std::string& path, const TreeEntry& entry, int other_top,
                      const std::string& other_path);

// A checksum. It shows damage and honest edits, but an edit can be crafted to keep it, so what a
// sandbox wrote is judged by has_same_content().
std::uint64_t digest_of(std::string_view content);
std::uint64_t digest_at(int top, const std::string& path, TreeEntry& entry);  // and keeps it there

// Whether the entry at the path is `wanted`, whose digest is known if it has content.
bool holds(int top, const std::string& path, TreeEntry& entry, const TreeEntry& wanted);

// Makes `name` in `folder`: an empty folder that its owner can fill, or a copy of the file or link
// at `path`. A file takes the extended attributes of the open file `attributes`, if there is one.
void copy_entry(int top, const std::string& path, const TreeEntry& entry, int folder,
                const std::string& name, int attributes = -1);
void set_mode(int folder, const std::string& name, std::uint32_t mode);
void set_modified_time(int folder, const std::string& name, std::uint64_t time);

// An open folder that its owner may write in for as long as this lasts, whatever its mode.
class WritableFolder {
 public:
  WritableFolder(int top, const std::string& path);  // empty as open_tree_folder() is
  WritableFolder(const WritableFolder&) = delete;
  WritableFolder& operator=(const WritableFolder&) = delete;
  ~WritableFolder();

  [[nodiscard]] int get() const { return folder_.get(); }
  explicit operator bool() const { return static_cast<bool>(folder_); }

 private:
  Fd folder_;
  std::optional<mode_t> read_only_mode_;
};

}  // namespace corral::workspace
