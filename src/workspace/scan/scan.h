#pragma once

// Looks for secrets in a tree that may be hostile. It follows no link and opens only regular files.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace corral {

struct FoundSecret {
  std::string path;        // absolute
  std::uint64_t line = 0;  // 0 for a file with no lines
  std::string_view kind;

  auto operator<=>(const FoundSecret&) const = default;
};

inline constexpr std::string_view kGitCredentialKind = "credential in git's config";

struct ScanRequest {
  std::vector<std::string> paths;  // absolute and free of links: folders or files
  bool with_dependencies = false;
  std::function<bool(const std::string& path)> passes_over;  // if set
  std::function<bool()> should_stop;                         // if set; asked often, by any thread
  std::size_t threads = 0;                                   // 0: one for each core
};

struct ScanResult {
  static constexpr std::size_t kMaxInOneFile = 100;
  static constexpr std::size_t kMaxFound = 100'000;  // the scan stops there

  std::vector<FoundSecret> found;   // in order
  std::vector<std::string> unread;  // what it was not permitted or able to read
  std::size_t files = 0;
  bool is_whole = true;  // it was not stopped
};

ScanResult scan_for_secrets(const ScanRequest& request);

// "src/a.py:3: GitHub token", from `folder` if it lies there. Safe on a terminal.
std::string describe_secret(const FoundSecret& secret, std::string_view folder);

}  // namespace corral
