#pragma once

// The content that a changed file had before the run changed it. A merge with the user's edits
// needs it, and git has it only for a file that was clean.

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <thread>

#include "workspace/entry.h"
#include "workspace/review/stage/review.h"

namespace corral::workspace {

// Those of one review's project, each by its path and its entry's digest.
class Originals {
 public:
  explicit Originals(const Review& review);

  [[nodiscard]] std::optional<std::string> read(const std::string& path,
                                                const TreeEntry& entry) const;

  // Both do nothing past the limits or on a full disk: a merge is then a conflict.
  void keep(const std::string& path, std::string_view content);
  void keep_from(int top, const std::string& path, const TreeEntry& entry);

  // The user's version, when a run ended, of a file that both had changed during it. It is
  // `Earlier` if it is older than the run's, which may then build on it.
  enum class Edit : std::uint8_t { Earlier, Later };
  void keep_edit(const std::string& path, std::uint32_t run, Edit edit, std::string_view content);
  [[nodiscard]] std::optional<std::string> read_edit(const std::string& path, std::uint32_t run,
                                                     Edit edit) const;

 private:
  void store(const std::string& name, std::string_view content);

  [[nodiscard]] std::optional<std::string> find(const std::string& name) const;

  std::string folder_;
  std::string snapshot_;  // a fork also has those of its snapshot
  std::uint64_t kept_bytes_ = 0;
};

struct RecentFile {
  TreeEntry entry;
  std::string content;
};

using RecentFiles = std::map<std::string, RecentFile>;

// The user may edit a file while the run goes on, and nothing would then hold what it was at the
// launch. So a thread reads the files that were edited last, which the launch does not wait for.
class RecentFileReader {
 public:
  using PathTest = std::function<bool(const std::string&)>;

  RecentFileReader(Fd project, std::uint64_t launch_time, PathTest is_denied);
  RecentFileReader(const RecentFileReader&) = delete;
  RecentFileReader& operator=(const RecentFileReader&) = delete;
  ~RecentFileReader();

  RecentFiles stop();  // gives what it has read by now

 private:
  [[nodiscard]] std::multimap<std::uint64_t, std::string, std::greater<>> find_newest() const;
  void read_newest();

  Fd project_;
  std::uint64_t launch_time_;
  PathTest is_denied_;
  RecentFiles files_;
  std::atomic<bool> is_stopped_ = false;
  std::thread thread_;
};

}  // namespace corral::workspace
