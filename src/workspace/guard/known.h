#pragma once

// Guarded files as they were before a run could change them. They are stored between a project's
// runs, so that a large tree need not be walked before the launch.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "git/config.h"
#include "workspace/guard/file_state.h"

namespace corral {

struct KnownFile {
  std::string role;  // the end of its path that makes it guarded, such as ".vscode/tasks.json"
  FileStamp stamp;
  std::optional<FileBody> body;  // unless it is too large
  bool is_git_config = false;
  bool was_kept = false;  // the user accepted it
  bool was_seen = false;  // by this run
};

class KnownFiles {
 public:
  static constexpr std::size_t kMaxBodyBytes = 256 << 10;
  static constexpr std::size_t kMaxTotalBytes = 4 << 20;  // past this, only stamps are kept
  static constexpr std::size_t kMaxFiles = 50'000;

  // What is stored, less what may have been written after `start`.
  KnownFiles(std::string project_state, FileMoment start);

  [[nodiscard]] bool was_stored() const { return was_stored_; }
  [[nodiscard]] const KnownFile* at(const std::string& path) const;
  // Whether this very file, or one like it, has the role in some other folder.
  [[nodiscard]] bool has_twin(const KnownFile& file);
  [[nodiscard]] bool has_setting(const GitSetting& setting);
  [[nodiscard]] bool has_changed_file() const;  // on the disk, since the start

  // False if there is no room.
  bool remember(const std::string& path, KnownFile file);
  void mark_seen(const std::string& path) { files_.at(path).was_seen = true; }
  void forget_unseen();

  // Takes in what the user has accepted since the start, in another terminal.
  void load_kept();

  // Files changed after `settled` may be the work of another live run, and are left out.
  void save(FileMoment settled);

  static void remove_stored(const std::string& project_state);

 private:
  void load(bool only_kept);
  void index(const KnownFile& file);
  void make_index();

  std::string project_state_;
  FileMoment start_;
  std::map<std::string, KnownFile> files_;
  std::set<std::pair<std::string, FileStamp>> stamps_;                   // by name
  std::multimap<std::pair<std::string, std::size_t>, FileBody> bodies_;  // by role and hash
  std::set<std::string> settings_;
  std::size_t total_bytes_ = 0;
  bool is_indexed_ = false;  // most runs never ask
  bool was_stored_ = false;
  bool is_saved_ = true;
};

}  // namespace corral
