#include "sandbox/linux/launcher/dispatch/folder_mover.h"

#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <memory>
#include <thread>

#include "base/files.h"
#include "sandbox/linux/namespaces.h"

namespace corral::sandbox {
namespace {

constexpr int kMaxMovedDepth = 200;

struct MovingFolder {
  Fd parent;
  std::string name;
};

Fd open_inner_folder(int parent, const std::string& name) {
  return open_no_links(parent, name, O_RDONLY | O_DIRECTORY);
}

// The slow part, and the one that can fail, so it comes first and moves nothing.
bool copy_up(int parent, const std::string& name, int depth) {
  struct statx status {};
  if (statx(parent, name.c_str(), AT_SYMLINK_NOFOLLOW, STATX_TYPE, &status) < 0 ||
      (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0 || depth > kMaxMovedDepth ||
      fchownat(parent, name.c_str(), -1, -1, AT_SYMLINK_NOFOLLOW) < 0) {
    return false;
  }
  if (!S_ISDIR(status.stx_mode)) return true;
  const Fd folder = open_inner_folder(parent, name);
  const auto entries = list_folder(folder.get());
  if (!entries) return false;
  for (const FolderEntry& entry : *entries) {
    if (!copy_up(folder.get(), entry.name, depth + 1)) return false;
  }
  return true;
}

bool move_by_parts(int from_parent, const std::string& from, int to_parent, const std::string& to,
                   int depth) {
  if (renameat2(from_parent, from.c_str(), to_parent, to.c_str(), RENAME_NOREPLACE) == 0)
    return true;
  if ((errno != EXDEV && errno != EACCES) || depth > kMaxMovedDepth) return false;
  const Fd old = open_inner_folder(from_parent, from);
  struct stat status {};
  if (fstat(old.get(), &status) < 0 || mkdirat(to_parent, to.c_str(), S_IRWXU) < 0) return false;
  const Fd fresh = open_inner_folder(to_parent, to);
  fchmod(old.get(), status.st_mode | S_IRWXU);
  for (const FolderEntry& entry : entries_if_listed(old.get())) {
    move_by_parts(old.get(), entry.name, fresh.get(), entry.name, depth + 1);
  }
  const std::array<timespec, 2> times = {status.st_atim, status.st_mtim};
  fchmod(fresh.get(), status.st_mode & 01777);
  futimens(fresh.get(), times.data());
  return unlinkat(from_parent, from.c_str(), AT_REMOVEDIR) == 0;
}

// Whatever fails, every file is under the old name or the temporary one, and the caller gets EXDEV.
void rebuild_in_upper_layer(const MovingFolder& folder, std::uint64_t call_id) {
  const int parent = folder.parent.get();
  const std::string aside = fmt::format(".corral-moving-{:x}", call_id);
  if (renameat2(parent, folder.name.c_str(), parent, aside.c_str(), RENAME_NOREPLACE) < 0) {
    if (errno != EXDEV || !copy_up(parent, folder.name, 0)) return;
    move_by_parts(parent, folder.name, parent, aside, 0);
  }
  renameat2(parent, aside.c_str(), parent, folder.name.c_str(), RENAME_NOREPLACE);
}

void add_if_on_overlay(const Call& call, int start, std::string path,
                       std::vector<MovingFolder>& folders) {
  path.erase(path.find_last_not_of('/') + 1);
  const std::size_t name_at = path.rfind('/') + 1;
  MovingFolder folder{open_for_caller(call, start, path.substr(0, name_at) + "."),
                      path.substr(name_at)};
  struct stat status {};
  struct statfs system {};
  if (folder.name == "." || folder.name == ".." ||
      fstatat(folder.parent.get(), folder.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0 ||
      !S_ISDIR(status.st_mode) || fstatfs(folder.parent.get(), &system) < 0 ||
      system.f_type != OVERLAYFS_SUPER_MAGIC) {
    return;
  }
  folders.push_back(std::move(folder));
}

// One folder at a time, on a thread, as a large one takes seconds. The end of the run waits for it.
class FolderMover : public std::enable_shared_from_this<FolderMover> {
 public:
  explicit FolderMover(const plan::Identity& identity) {
    if (identity.mode == plan::Identity::Mode::Mapped) acting_id_ = host_user(identity);
  }
  ~FolderMover() {
    if (thread_.joinable()) thread_.join();
  }

  Reply begin(const std::shared_ptr<std::vector<MovingFolder>>& folders, std::uint64_t call_id) {
    if (is_busy_) {
      return Reply::later(-1, [self = shared_from_this(), folders, call_id] {
        return self->begin(folders, call_id);
      });
    }
    if (thread_.joinable()) thread_.join();
    is_busy_ = true;
    thread_ = std::thread([this, folders, call_id] {
      work(*folders, call_id);
      is_busy_ = false;
    });
    return await();
  }

 private:
  Reply await() {
    if (!is_busy_) return Reply::proceed();
    return Reply::later(-1, [self = shared_from_this()] { return self->await(); });
  }

  void work(const std::vector<MovingFolder>& folders, std::uint64_t call_id) const {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    if (acting_id_) {  // for this thread alone
      setfsgid(*acting_id_);
      setfsuid(*acting_id_);
    }
    for (const MovingFolder& folder : folders) rebuild_in_upper_layer(folder, call_id);
  }

  std::optional<uid_t> acting_id_;
  std::atomic<bool> is_busy_ = false;
  std::thread thread_;
};

}  // namespace

RenameHelper folder_mover(const plan::LaunchSpec& spec) {
  const auto mover =
      plan::has_overlays(spec) ? std::make_shared<FolderMover>(spec.identity) : nullptr;
  return [mover](const Call& call, const RenameCall& rename) -> std::optional<Reply> {
    if (!mover) return std::nullopt;
    const auto folders = std::make_shared<std::vector<MovingFolder>>();
    add_if_on_overlay(call, rename.from_folder, rename.from, *folders);
    if ((rename.flags & RENAME_EXCHANGE) != 0)
      add_if_on_overlay(call, rename.to_folder, rename.to, *folders);
    if (folders->empty()) return std::nullopt;
    call.confirm();
    return mover->begin(folders, call.id());
  };
}

}  // namespace corral::sandbox
