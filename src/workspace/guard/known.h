#pragma once

// Guarded files as they were before a run could change them. They are stored between a project's
// runs, so that a large tree need not be walked before the launch.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "git/config.h"
#include "workspace/guard/file_state.h"
#include "workspace/guard/scope.h"

namespace corral::workspace {

struct KnownFile {
  std::string role;  // the end of its path that makes it guarded, such as ".vscode/tasks.json"
  FileStamp stamp;
  std::optional<FileBody> body;  // unless it is too large
  bool is_git_config = false;
  bool was_kept = false;    // it is accepted, though it changed during a run
  bool was_seen = false;    // by this run
  bool is_hosts = false;    // this run saw the host change it
  bool is_unsaved = false;  // another live run may have written it
};

class KnownFiles {
 public:
  static constexpr std::size_t kMaxBodyBytes = 256 << 10;
  static constexpr std::size_t kMaxTotalBytes = 4 << 20;  // past this, only stamps are kept
  static constexpr std::size_t kMaxFiles = 50'000;

  // What is stored, less what may have been written after `start`.
  KnownFiles(std::string project_state, FileMoment start);

  [[nodiscard]] bool was_stored() const { return was_stored_; }
  // An earlier run would have known any guarded file that had last changed before this.
  [[nodiscard]] FileMoment walked_at() const { return walked_at_; }
  [[nodiscard]] const KnownFile* at(const std::string& path) const;
  // Whether this very file, or one like it, has the role in some other folder.
  [[nodiscard]] bool has_twin(const KnownFile& file);
  [[nodiscard]] bool has_setting(const git::GitSetting& setting);
  // Those that are gone or have another stamp, of the first `most`.
  [[nodiscard]] std::vector<std::string> changed_files(std::size_t most = kMaxFiles) const;
  [[nodiscard]] const std::map<std::string, KnownFile>& all() const { return files_; }

  // False if there is no room.
  bool remember(const std::string& path, KnownFile file);
  void mark_seen(const std::string& path) { files_.at(path).was_seen = true; }
  void forget(const std::string& path);
  void forget_under(const std::string& folder);
  void forget_unseen();
  // After a whole walk: also those that are gone. It gives all that it forgets.
  std::map<std::string, KnownFile> forget_missing();
  void move(const FolderMove& move);

  // Takes in what the user has accepted since the start, in another terminal.
  void load_kept();

  // Files changed after `settled` may be the work of another live run, and are left out.
  void save(FileMoment settled);

  void note_whole_walk() const;

  static void remove_stored(const std::string& project_state);

 private:
  void load(bool only_kept);
  void index(const KnownFile& file);
  void make_index();

  std::string project_state_;
  FileMoment start_;
  FileMoment walked_at_ = 0;
  std::map<std::string, KnownFile> files_;
  std::set<std::pair<std::string, FileStamp>> stamps_;                   // by name
  std::multimap<std::pair<std::string, std::size_t>, FileBody> bodies_;  // by role and hash
  std::set<std::string> settings_;
  std::size_t total_bytes_ = 0;
  bool is_indexed_ = false;  // most runs never ask
  bool was_stored_ = false;
  bool is_saved_ = true;
};

}  // namespace corral::workspace
