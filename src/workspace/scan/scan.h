#pragma once

// Looks for secrets in a tree that may be hostile. It follows no link and opens only regular files.

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "workspace/scan/file_roles.h"

namespace corral::workspace {

struct FoundSecret {
  std::string path;        // absolute
  std::uint64_t line = 0;  // 0 for a file with no lines
  std::string kind;
  FileRole role = FileRole::Other;  // by its own name, or by that of a link to it

  auto operator<=>(const FoundSecret&) const = default;
};

struct ScanRequest {
  std::vector<std::string> paths;  // absolute and free of links: folders or files
  bool with_dependencies = false;
  std::function<bool(const std::string& path)> passes_over;  // if set
  std::function<bool()> should_stop;                         // if set; asked often, by any thread
  std::size_t threads = 0;                                   // 0: one for each core
  std::vector<std::string> git_folders;  // those not named .git: only their settings are read
  std::uint64_t most_bytes = std::numeric_limits<std::uint64_t>::max();  // of each file

  // If set, any thread asks whether a file need not be read, and tells of one that had no find.
  std::function<bool(const std::string& path, const struct stat& status)> is_known_clean;
  std::function<void(const std::string& path, const struct stat& status)> on_clean;
};

struct ScanResult {
  static constexpr std::size_t kMaxInOneFile = 100;
  static constexpr std::size_t kMaxFound = 100'000;  // the scan stops there

  std::vector<FoundSecret> found;   // in order
  std::vector<std::string> unread;  // what it was not permitted or able to read
  int shortage = 0;  // the error, if one of those was for want of memory or descriptors
  std::size_t files = 0;
  bool is_whole = true;  // it was not stopped
};

// The project, and the folder of its repository if that lies elsewhere.
ScanRequest request_for_project(const std::string& project);

// The role of the file at this path, which may be that of a git folder's config.
FileRole role_at(const std::string& path);

ScanResult scan_for_secrets(const ScanRequest& request);

// "src/a.py:3: GitHub token", from `folder` if it lies there. Safe on a terminal.
std::string describe_secret(const FoundSecret& secret, std::string_view folder);

}  // namespace corral::workspace
