#include "sandbox/linux/init/limits/tree_walk.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>

#include <string_view>

#include "sandbox/linux/init/limits/proc.h"

namespace corral::sandbox {
namespace {

constexpr std::size_t kDeepestWalk = 256;  // each level holds a descriptor and a buffer

bool is_not_before(const statx_timestamp& time, const timespec& start) {
  return std::pair<std::int64_t, std::int64_t>(time.tv_sec, time.tv_nsec) >=
         std::pair<std::int64_t, std::int64_t>(start.tv_sec, start.tv_nsec);
}

}  // namespace

timespec file_time_now() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return now;
}

bool is_born_since(const struct statx& file, const timespec& time) {
  return (file.stx_mask & STATX_BTIME) != 0 && is_not_before(file.stx_btime, time);
}

bool is_touched_since(const struct statx& file, const timespec& time) {
  return is_not_before(file.stx_ctime, time);
}

FileIdentity identity_of(const struct statx& file) {
  return {makedev(file.stx_dev_major, file.stx_dev_minor), file.stx_ino};
}

bool look_at(int folder, const char* name, struct statx& file) {
  const int flags = AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC;
  return statx(folder, name, flags, STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID, &file) == 0;
}

TreeWalk::TreeWalk(std::vector<int> roots, Mounts mounts, std::set<FileIdentity> skipped,
                   timespec start, OnChanged on_changed)
    : roots_(std::move(roots)),
      mounts_(mounts),
      seen_(std::move(skipped)),
      start_(start),
      on_changed_(std::move(on_changed)) {}

bool TreeWalk::step() {
  if (open_.empty()) {
    if (roots_.empty()) return false;
    visit(roots_.back(), "");
    roots_.pop_back();
  } else if (const dirent* entry = readdir(open_.back().get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") visit(dirfd(open_.back().get()), entry->d_name);
  } else {
    open_.pop_back();
  }
  return true;
}

void TreeWalk::visit(int folder, const char* name) {
  struct statx file {};
  if (!look_at(folder, name, file)) {
    sum_.incomplete |= errno == EACCES && look_at(folder, "", file) && since_start(file.stx_ctime);
    return;
  }
  const bool is_root = *name == '\0';
  const bool is_mount = (file.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
  if (is_mount && !is_root && !may_cross(folder, name)) return;
  if (is_mount || is_root) mount_ids_.insert(file.stx_mnt_id);
  const bool may_recur = S_ISDIR(file.stx_mode) || file.stx_nlink > 1 || is_mount;
  if (may_recur && !seen_.insert(identity_of(file)).second) return;

  const std::uint64_t bytes = allocated_bytes(file);
  sum_.all += bytes;
  const bool is_new = is_born_since(file, start_);
  if (is_new || since_start(file.stx_ctime)) {
    (is_new ? sum_.created : sum_.changed) += bytes;
    if (on_changed_) on_changed_(folder, name, file);
  }
  if (S_ISDIR(file.stx_mode)) enter(folder, is_root ? "." : name, file);
}

void TreeWalk::enter(int folder, const char* name, const struct statx& status) {
  if (open_.size() == kDeepestWalk) {
    sum_.incomplete = true;
    return;
  }
  Fd opened(openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (DIR* stream = opened ? fdopendir(opened.get()) : nullptr) {
    opened.release();
    open_.emplace_back(stream);
  } else if (errno != ENOENT && errno != ENOTDIR && since_start(status.stx_ctime)) {
    sum_.incomplete = true;
  }
}

bool TreeWalk::may_cross(int folder, const char* name) const {
  if (mounts_ == Mounts::Skip) return false;
  const Fd mount(openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
  struct statvfs system {};
  return mount && fstatvfs(mount.get(), &system) == 0 && (system.f_flag & ST_RDONLY) == 0;
}

bool TreeWalk::since_start(const statx_timestamp& time) const {
  return is_not_before(time, start_);
}

}  // namespace corral::sandbox
