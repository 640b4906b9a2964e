// Counts temporary files, the private home, the engine's store, and how much the writable grants
// have grown. The size that the grants had at the launch is worked out afterwards, from the times
// on their files.

#include <fcntl.h>

#include <algorithm>
#include <ctime>
#include <map>

#include "sandbox/linux/init/limits/meters.h"
#include "sandbox/linux/init/limits/space.h"
#include "sandbox/linux/init/limits/tree_walk.h"

namespace corral::sandbox {
namespace {

class DiskMeter final : public Meter {
 public:
  DiskMeter(const Proc& proc, const Fd& temporary, const Limiter::Storage& storage)
      : proc_(proc), round_(proc), temporary_(temporary) {
    struct statx status {};
    if (!look_at(temporary.get(), "", status)) throw_errno("look at", storage.temporary);
    temporary_device_ = identity_of(status).first;
    if (!storage.home.empty()) add_root(storage.home, home_roots_);
    if (!storage.images.empty()) add_root(storage.images, home_roots_);
    for (const std::string& path : storage.on_disk) {
      if (path != storage.home) add_root(path, grant_roots_);
    }
    taken_at_start_ = taken_on_disk();
  }

  std::uint64_t hint() override { return taken_on_disk() + taken_space(temporary_).bytes; }

  std::optional<std::uint64_t> step() override {
    if (!walks_) begin_walks();
    if (walks_->home.step() || walks_->grants.step()) return std::nullopt;
    if (const std::optional<pid_t> process = round_.next()) {
      add_deleted_files(*process, *walks_);
      return std::nullopt;
    }
    const std::uint64_t used = on_disk(*walks_) + taken_space(temporary_).bytes;
    walks_.reset();
    return used;
  }

 private:
  struct Walks {
    TreeWalk home;
    TreeWalk grants;
    std::map<FileIdentity, std::uint64_t> deleted;  // but still open
  };

  void add_root(const std::string& path, std::vector<int>& roots) {
    Fd root(check(open(path.c_str(), O_PATH | O_CLOEXEC), "watch the size of", path));
    struct statx status {};
    if (!look_at(root.get(), "", status)) throw_errno("watch the size of", path);
    const FileIdentity identity = identity_of(status);
    if (identity.first == temporary_device_) return;
    if (&roots == &home_roots_) home_identity_.insert(identity);
    roots.push_back(root.get());
    file_systems_.emplace(identity.first, held_.size());
    held_.push_back(std::move(root));
  }

  // By anyone, on all the file systems that the command can write.
  [[nodiscard]] std::uint64_t taken_on_disk() const {
    std::uint64_t bytes = 0;
    for (const auto& [device, index] : file_systems_) bytes += taken_space(held_[index]).bytes;
    return bytes;
  }

  void begin_walks() {
    walks_ = std::make_unique<Walks>(
        Walks{TreeWalk(home_roots_, TreeWalk::Mounts::Skip, {}, start_),
              TreeWalk(grant_roots_, TreeWalk::Mounts::EnterWritable, home_identity_, start_)});
  }

  void add_deleted_files(pid_t process, Walks& walks) const {
    std::vector<struct statx> files = proc_.nameless_files(process);
    if (files.empty() && keyed_number(proc_.read(process, "statm"), "") == 0) {
      files = proc_.nameless_files(proc_.other_thread(process));
    }
    for (const struct statx& file : files) {
      if (walks.home.saw_mount(file.stx_mnt_id) || walks.grants.saw_mount(file.stx_mnt_id)) {
        walks.deleted[identity_of(file)] = allocated_bytes(file);
      }
    }
  }

  std::uint64_t on_disk(const Walks& walks) {
    const TreeWalk::Sum& home = walks.home.sum();
    const TreeWalk::Sum& grants = walks.grants.sum();
    const std::uint64_t host_growth = excess(taken_on_disk(), taken_at_start_);
    std::uint64_t deleted = 0;
    for (const auto& [identity, bytes] : walks.deleted) deleted += bytes;
    if (!grants_at_start_) {
      // A file that changed before the first walk reached it grew by no more than its disk did.
      const std::uint64_t unexplained =
          excess(host_growth, grants.created + home.created + deleted);
      grants_at_start_ = grants.all - grants.created - std::min(grants.changed, unexplained);
    }
    const std::uint64_t found = home.all + excess(grants.all + deleted, *grants_at_start_);
    return home.incomplete || grants.incomplete ? std::max(found, host_growth) : found;
  }

  const Proc& proc_;
  Round round_;
  const Fd& temporary_;
  dev_t temporary_device_ = 0;
  std::vector<Fd> held_;
  std::vector<int> home_roots_;
  std::vector<int> grant_roots_;
  std::set<FileIdentity> home_identity_;
  std::map<dev_t, std::size_t> file_systems_;  // one of `held_` on each
  timespec start_ = file_time_now();
  std::uint64_t taken_at_start_ = 0;
  std::optional<std::uint64_t> grants_at_start_;
  std::unique_ptr<Walks> walks_;
};

}  // namespace

std::unique_ptr<Meter> make_disk_meter(const Proc& proc, const Fd& temporary,
                                       const Limiter::Storage& storage) {
  return std::make_unique<DiskMeter>(proc, temporary, storage);
}

}  // namespace corral::sandbox
