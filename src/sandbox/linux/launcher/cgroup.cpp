#include "sandbox/linux/launcher/cgroup.h"

#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "sandbox/linux/init/limits/proc.h"
#include "sandbox/linux/launcher/systemd_scope.h"

namespace corral::sandbox {
namespace {

constexpr std::string_view kRunPrefix = "corral-run-";
// The command sits one level below its limits, so they are outside its cgroup namespace.
constexpr const char* kLeaf = "command";
constexpr const char* kAside = "corral-supervisor";
constexpr std::uint32_t kMostPids = 4 << 20;  // the kernel refuses a higher pids.max

std::string fresh_run_name() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return fmt::format("{}{}-{:x}", kRunPrefix, getpid(), now.count());
}

bool write_control(int folder, const std::string& name, std::string_view value) {
  const Fd file(openat(folder, name.c_str(), O_WRONLY | O_CLOEXEC));
  return file && write_all(file.get(), value);
}

void set_control(int folder, const std::string& name, std::string_view value) {
  if (!write_control(folder, name, value)) throw_errno("write", name);
}

Fd open_control(const Fd& folder, const char* name, int flags = O_RDONLY) {
  return Fd(check(openat(folder.get(), name, flags | O_CLOEXEC), "open the cgroup's", name));
}

Fd lock_run_cgroup(const std::string& path) {
  Fd folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder && flock(folder.get(), LOCK_EX | LOCK_NB) < 0) folder.reset();
  return folder;
}

bool remove_run_cgroup(const std::string& path) {
  rmdir(join_path(path, kLeaf).c_str());
  return rmdir(path.c_str()) == 0 || errno != EBUSY;
}

// What a killed corral left has lost its lock. The kernel removes no cgroup that holds a process.
void clear_leftover_cgroups(const std::string& parent) {
  for (const FolderEntry& entry : entries_if_listed(AT_FDCWD, parent)) {
    if (!entry.name.starts_with(kRunPrefix) || entry.name.ends_with(".scope")) continue;
    const std::string path = join_path(parent, entry.name);
    if (const Fd lock = lock_run_cgroup(path)) remove_run_cgroup(path);
  }
}

// corral and its helpers. One that cannot be moved makes the next step fail.
void move_processes(const std::string& from, const std::string& to) {
  constexpr std::size_t kMostBytes = 64 << 10;
  const std::string listed = read_file(join_path(from, "cgroup.procs"), kMostBytes).value_or("");
  for (const std::string_view process : split(listed, '\n')) {
    write_control(AT_FDCWD, join_path(to, "cgroup.procs"), std::string(process));
  }
}

}  // namespace

std::unique_ptr<Cgroup> Cgroup::make(const host::CgroupOffer& offer,
                                     const policy::Resources& resources) {
  std::unique_ptr<Cgroup> cgroup(new Cgroup);
  cgroup->parent_ = offer.kind == host::CgroupOffer::Kind::Systemd
                        ? enter_systemd_scope(offer.path, fresh_run_name())
                        : offer.path;
  cgroup->must_step_back_ = offer.kind == host::CgroupOffer::Kind::Own;
  if (offer.kind != host::CgroupOffer::Kind::Ready) cgroup->step_aside();
  clear_leftover_cgroups(cgroup->parent_);
  cgroup->create();
  cgroup->set_limits(resources);
  return cgroup;
}

Cgroup::~Cgroup() {
  // Killed processes may take a moment to leave.
  for (int tries = 0; folder_ && tries < 200 && !remove_run_cgroup(join_path(parent_, name_));
       ++tries) {
    usleep(5000);
  }
  if (must_step_back_) step_back();
}

// A cgroup with a process of its own cannot pass controllers on.
void Cgroup::step_aside() {
  const std::string aside = join_path(parent_, kAside);
  if (mkdir(aside.c_str(), 0755) < 0 && errno != EEXIST) throw_errno("create", aside);
  move_processes(parent_, aside);
  set_control(AT_FDCWD, join_path(parent_, "cgroup.subtree_control"), "+memory +pids");
}

void Cgroup::step_back() const {
  write_control(AT_FDCWD, join_path(parent_, "cgroup.subtree_control"), "-memory -pids");
  move_processes(join_path(parent_, kAside), parent_);
  rmdir(join_path(parent_, kAside).c_str());
}

// Until it is locked, another corral can take the new cgroup for a leftover.
void Cgroup::create() {
  for (int tries = 0; tries < 10; ++tries) {
    name_ = fresh_run_name();
    const std::string path = join_path(parent_, name_);
    check(mkdir(path.c_str(), 0755), "create", path);
    folder_ = lock_run_cgroup(path);
    if (folder_ && mkdirat(folder_.get(), kLeaf, 0755) == 0) return;
    const int code = errno;
    rmdir(path.c_str());
    errno = code;
  }
  throw_errno("create a cgroup in", parent_);
}

void Cgroup::set_limits(const policy::Resources& resources) {
  const int folder = folder_.get();
  set_control(folder, "cgroup.max.descendants", "1");
  if (resources.max_pids) {
    set_control(folder, "pids.max", std::to_string(std::min(resources.max_pids->value, kMostPids)));
  }
  if (resources.memory) {
    set_control(folder, "memory.max", std::to_string(resources.memory->value));
    set_control(folder, "memory.oom.group", "1");
    holds_swap_ = write_control(folder, "memory.swap.max", "0");
    const std::uint64_t held = leading_number(reread(open_control(folder_, "memory.max")));
    if (held == 0 || held > resources.memory->value) throw Error("memory.max did not hold");
  }
}

CgroupFiles Cgroup::open_files() const {
  Fd leaf = open_control(folder_, kLeaf, O_RDONLY | O_DIRECTORY);
  Fd processes = open_control(leaf, "cgroup.procs", O_WRONLY);
  return {std::move(leaf),
          std::move(processes),
          open_control(folder_, "memory.events"),
          open_control(folder_, "pids.events"),
          open_control(folder_, "cpu.stat"),
          holds_swap_};
}

}  // namespace corral::sandbox
