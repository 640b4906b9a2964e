#pragma once

// Access to files that a sandbox may have tampered with.

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"

namespace corral {

// Opens a file only to name it or ask about it: O_PATH, or the nearest thing.
extern const int kPathOnly;

// Opens a path with no link in any part of it. A relative path cannot leave `folder`. With
// kPathOnly | O_NOFOLLOW the last part may be a link. An empty Fd, with errno, on failure.
Fd open_no_links(int folder, const std::string& path, int flags, mode_t mode = 0);

// The content of a regular file, through links. It never waits on a pipe or device. Nothing on
// failure, with errno: EFBIG past the limit, EISDIR for a folder, EINVAL for a special file.
std::optional<std::string> read_file(const std::string& path, std::size_t limit,
                                     int folder = AT_FDCWD);

// As read_file, but through no link.
std::optional<std::string> read_no_links(int folder, const std::string& path, std::size_t limit);

// A link's target. Nothing on failure, with errno.
std::optional<std::string> read_link(const std::string& path, int folder = AT_FDCWD);

// Whether anything has that name, a link to nothing included. If not, errno says why.
bool has_entry(const std::string& path);

// Puts a new file in place of `name` in one step, whatever is there now.
void replace_file(int folder, const std::string& name, std::string_view content,
                  mode_t mode = 0600);

// Opens a folder that no sandbox can write, making it and its parents with mode 0700 if need be.
Fd make_folders(const std::string& path);

// make_folders() for the path's parent, then replace_file().
void store_file(std::string_view path, std::string_view content);

// Waits through signals for flock's LOCK_SH or LOCK_EX.
void wait_for_lock(int fd, int kind, std::string_view what);

struct FolderEntry {
  enum class Kind { Folder, Link, Other };
  std::string name;
  Kind kind = Kind::Other;
};

// The entries of a folder, in no order. Nothing on failure, with errno.
std::optional<std::vector<FolderEntry>> list_folder(int folder, const std::string& path = ".");

// The same, for a caller to whom a missing or closed folder is an empty one. Throws in a shortage.
std::vector<FolderEntry> entries_of(int folder, const std::string& path = ".");

// Empty after any failure, for a caller that will look again or can do without.
std::vector<FolderEntry> entries_if_listed(int folder, const std::string& path = ".");

// The same for a folder that was opened to read, and has not been read yet.
std::optional<std::vector<FolderEntry>> read_folder(const Fd& opened);

struct FolderListing {
  struct stat status {};  // from before the entries were read
  std::vector<FolderEntry> entries;
};

// As read_folder, but also nothing if the folder's own size is above `most_bytes`.
std::optional<FolderListing> list_if_small(const Fd& opened, off_t most_bytes);

}  // namespace corral
