#pragma once

// Where a live run's private copies lie. Under guard/ in the project's state folder:
//
//   ID/ended       the time at which init saw the last process gone, if corral was killed
//   ID/placeholder-INODE  a link to an empty file that the host has in place of a new one
//   ID/shared/     kGuardFolder in the sandbox: the library's files
//   ID/shared/copies/  the copies that are mounted, which init hides from the command
//   links/         kLinkedCopies in the project's sandboxes: the copies that links lead to
//
// A link leads to GuardSpec::links_folder(). On the host that folder has the host's own version of
// the file, if there is one. In a sandbox it is itself a link, to kLinkedCopies.

#include <sys/stat.h>

#include <optional>
#include <string>

#include "base/fd.h"
#include "record/store.h"
#include "workspace/guard/file_state.h"

namespace corral::workspace {

inline constexpr const char* kGuardStateName = "guard";

class GuardFolder {
 public:
  // It makes what is missing. A sweep goes on without it, as on a full disk, but not a launch.
  explicit GuardFolder(const record::StoredRun& run);
  void require() const;

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] std::string shared_path() const { return top_ + "/" + id_ + "/shared"; }
  [[nodiscard]] std::string links_path() const { return top_ + "/links"; }
  [[nodiscard]] int own() const { return own_.get(); }
  [[nodiscard]] int shared() const { return shared_.get(); }
  [[nodiscard]] int copies() const { return copies_.get(); }
  [[nodiscard]] int links() const { return links_.get(); }

  // Whether another run of the project is live, or has not been swept.
  [[nodiscard]] bool has_company() const;
  // Keeps the project's other guards from taking a file off meanwhile. It does not wait for one
  // that is suspended.
  [[nodiscard]] Fd take_turn() const;
  [[nodiscard]] bool has_run(std::string_view id) const;

  [[nodiscard]] Fd open_end_note() const;
  void note_end() const;
  [[nodiscard]] std::optional<FileMoment> end_time() const;

  // So that after a kill the next command can take away those that nobody has touched.
  void note_placeholder(const std::string& path, ino_t inode) const;
  void remove_placeholders() const;

  // Tells git inside that a copy stands for that file, so that its index stays up to date.
  void note_original(const struct stat& copy, const struct stat& original);
  void flush_originals();

  void remove();

 private:
  std::string id_;
  std::string top_;
  Fd own_;
  Fd shared_;
  Fd copies_;
  Fd links_;
  int error_ = 0;
  std::string originals_;
};

}  // namespace corral::workspace
