#pragma once

// One look at a file that a sandbox may have written.

#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <string>

#include "base/fd.h"

namespace corral::workspace {

// Nanoseconds, on the clock that stamps files.
using FileMoment = std::uint64_t;

FileMoment current_moment();
FileMoment moment_of(const timespec& time);

// When, at the latest, a change with this time was made.
FileMoment latest_moment_of(FileMoment changed);

// By its time of change, which no command can set.
bool has_changed_since(const struct stat& status, FileMoment start);

// Changes whenever the file does.
struct FileStamp {
  std::uint64_t inode = 0;
  std::uint64_t size = 0;
  FileMoment changed = 0;

  static FileStamp of(const struct stat& status);
  auto operator<=>(const FileStamp&) const = default;
};

// What a regular file holds, or where a link points.
struct FileBody {
  std::string bytes;
  mode_t mode = 0;  // with the type

  [[nodiscard]] bool acts_like(const FileBody& other) const;
  bool operator==(const FileBody&) const = default;
};

// A name in an open folder that was reached through no link.
struct FilePlace {
  explicit FilePlace(const std::string& absolute);
  FilePlace(int top, const std::string& relative);

  // These give nothing, with errno, on failure.
  [[nodiscard]] std::optional<struct stat> status() const;
  [[nodiscard]] std::optional<FileBody> read(std::size_t limit) const;

  // In one step, whatever is there. When root writes, the folder's owner gets the file.
  void write(const FileBody& body) const;

  // In the file that is there, so that a mount on it stays. A reader never gets half of each text.
  void overwrite(const FileBody& body) const;

  std::string path;
  std::string name;
  Fd folder;  // empty if it cannot be opened
  int open_error = 0;
};

// Whether an error is the machine's, and so says nothing about the file.
bool is_failure_to_look(int code);

// A name for a file that is about to take another's place. git runs no hook with its ending, the
// guard passes over it, and git inside the sandbox does not list it.
std::string draft_name();

}  // namespace corral::workspace
