#pragma once

// One look at a file that a sandbox may have written.

#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <string>

#include "base/fd.h"

namespace corral {

// Nanoseconds, on the clock that stamps files.
using FileMoment = std::uint64_t;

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
};

// A name in an open folder that was reached through no link.
struct FilePlace {
  explicit FilePlace(const std::string& absolute);

  // These give nothing, with errno, on failure.
  [[nodiscard]] std::optional<struct stat> status() const;
  [[nodiscard]] std::optional<FileBody> read(std::size_t limit) const;

  // In one step, whatever is there. When root writes, the folder's owner gets the file.
  void write(const FileBody& body) const;

  std::string path;
  std::string name;
  Fd folder;  // empty if it cannot be opened
  int open_error = 0;
};

}  // namespace corral
