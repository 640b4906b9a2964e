#include "sandbox/linux/init/root/breadth_walk.h"

#include <sys/stat.h>

#include <string_view>

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"

namespace corral::sandbox {

BreadthWalk::BreadthWalk(std::function<bool(int, const std::string&)> enter,
                         std::function<void(const Entry&)> visit)
    : enter_(std::move(enter)), visit_(std::move(visit)) {}

bool BreadthWalk::open_next() {
  while (!stream_ && !waiting_.empty()) {
    path_ = std::move(waiting_.front());
    waiting_.pop_front();
    Fd folder = open_no_links(AT_FDCWD, path_, O_RDONLY | O_DIRECTORY);
    if (!folder && (errno == ENOMEM || errno == EMFILE)) throw_errno("search", path_);
    if (!folder || !enter_(folder.get(), path_)) continue;
    stream_.reset(fdopendir(folder.get()));
    if (!stream_) throw_errno("search", path_);
    folder.release();
  }
  return stream_ != nullptr;
}

bool BreadthWalk::advance(std::size_t entries) {
  for (; entries > 0; --entries) {
    if (!open_next()) return false;
    errno = 0;
    const dirent* found = readdir(stream_.get());
    if (found == nullptr) {
      if (errno == ENOMEM) throw_errno("search", path_);
      stream_.reset();
      continue;
    }
    const std::string_view name = found->d_name;
    if (name == "." || name == "..") continue;
    Entry entry{dirfd(stream_.get()), path_, found->d_name, found->d_type};
    struct stat status {};
    if (entry.type == DT_UNKNOWN &&
        fstatat(entry.folder, entry.name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
      entry.type = IFTODT(status.st_mode);
    }
    if (entry.type == DT_DIR) {
      add(join_path(path_, name));
    } else {
      visit_(entry);
    }
  }
  return true;
}

void BreadthWalk::clear() {
  waiting_.clear();
  stream_.reset();
}

}  // namespace corral::sandbox
