#include "sandbox/linux/init/root/special_files.h"

#include <fmt/format.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstring>

#include "base/error.h"
#include "base/files.h"
#include "base/open_files.h"
#include "base/path.h"
#include "base/test_switches.h"
#include "base/text.h"
#include "sandbox/linux/init/root/mount_api.h"
#include "sandbox/linux/init/root/root.h"

namespace corral::sandbox {
namespace {

constexpr std::size_t kEntriesBeforeLaunch = 20'000;
constexpr std::size_t kEntriesInSlice = 200;
constexpr std::size_t kMostSlices = 1000;
constexpr std::size_t kMostWatchedFolders = 4096;
// A shorter run is spared the cost of the watches.
constexpr std::chrono::milliseconds kWatchAfter{100};

std::string closed_pipe_path() {
  return join_path(kTemporaryStore, "pipe");
}

bool shows_host_read_only(const plan::Mount* mount) {
  return mount != nullptr && !mount->writable &&
         (mount->kind == plan::Mount::Kind::Host || mount->kind == plan::Mount::Kind::Freeze);
}

bool is_privileged_program(int folder, const char* name) {
  struct stat status {};
  if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
    if (errno == ENOMEM) throw_errno("look at", name);
    return false;
  }
  if (!S_ISREG(status.st_mode)) return false;
  if ((status.st_mode & (S_ISUID | S_ISGID)) != 0) return true;
  if ((status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)) == 0) return false;
  const std::string path = join_path(path_of_descriptor(folder), name);
  // EOVERFLOW: it has one, for a root that this namespace does not know.
  return lgetxattr(path.c_str(), "security.capability", nullptr, 0) > 0 || errno == EOVERFLOW;
}

// False if the file has gone meanwhile.
bool cover_read_only(const Fd& tree, const Fd& target, const std::string& path) {
  restrict_tree(tree.get(), MOUNT_ATTR_RDONLY, path);
  if (attach(tree.get(), target.get())) return true;
  if (errno != ENOENT) throw_errno("cover", path);
  return false;
}

}  // namespace

void make_closed_pipe() {
  if (mkfifo(closed_pipe_path().c_str(), 0) < 0 && errno != EEXIST) throw_errno("create a cover");
}

SpecialFileCovers::SpecialFileCovers(const plan::LaunchSpec& spec, EventLoop& loop)
    : spec_(spec),
      loop_(loop),
      pipes_([this](int folder, const std::string& path) { return enter_read_only(folder, path); },
             [this](const BreadthWalk::Entry& entry) {
               if (entry.type == DT_FIFO) cover_pipe(join_path(entry.folder_path, entry.name));
             }),
      programs_(
          [this](int /*folder*/, const std::string& path) { return is_live_and_writable(path); },
          [this](const BreadthWalk::Entry& entry) {
            if (entry.type == DT_REG)
              freeze_if_privileged(entry.folder, entry.name, entry.folder_path);
          }) {
  if (is_dropped("mounts") || is_dropped("special-files")) return;
  if (spec.identity.mode != plan::Identity::Mode::Same) {
    for (const std::string& path : plan::writable_grants(spec)) programs_.add(path);
  }
  if (!spec_.named_grants.read_only.empty()) make_closed_pipe();
  for (const std::string& path : spec_.named_grants.read_only) pipes_.add(path);
  pipes_.advance(kEntriesBeforeLaunch);
  const bool has_more = programs_.advance(kEntriesBeforeLaunch);
  if (has_more || !spec_.named_grants.read_only.empty()) {
    next_slice_ = loop.after(kWatchAfter, [this] { begin_watching(); });
  }
}

std::optional<Error> SpecialFileCovers::note_of_frozen() const {
  if (frozen_.empty()) return std::nullopt;
  return Error(
      fmt::format("{}{} is read-only: it is a set-id or privileged program, and root "
                  "started this run",
                  abbreviate(frozen_.front(), spec_.locations.home),
                  frozen_.size() > 1 ? fmt::format(", like {} more,", frozen_.size() - 1) : ""),
      {{"to let the command change it", "--rw " + shell_quote(frozen_.front())}});
}

bool SpecialFileCovers::enter_read_only(int folder, const std::string& path) {
  if (!shows_host_read_only(plan::mount_at(spec_.mounts, path)) || is_within(path, "/sys"))
    return false;
  if (inotify_ && watched_.size() < kMostWatchedFolders) {
    const int watch = inotify_add_watch(inotify_.get(), path_of_descriptor(folder).c_str(),
                                        IN_CREATE | IN_MOVED_TO);
    if (watch >= 0) watched_[watch] = path;
  }
  return true;
}

bool SpecialFileCovers::is_live_and_writable(const std::string& path) const {
  const plan::Mount* mount = plan::mount_at(spec_.mounts, path);
  return mount != nullptr && plan::staged_around(spec_, path) == nullptr &&
         (mount->kind == plan::Mount::Kind::Pin ||
          (mount->kind == plan::Mount::Kind::Host && mount->writable));
}

void SpecialFileCovers::cover_pipe(const std::string& path) const {
  const Fd target = open_no_links(AT_FDCWD, path, O_PATH | O_NOFOLLOW);
  if (!target && (errno == ENOMEM || errno == EMFILE)) throw_errno("cover", path);
  struct stat status {};
  if (!target) return;
  check(fstat(target.get(), &status), "cover", path);
  // One that is a mount already is covered, or granted by name.
  if (!S_ISFIFO(status.st_mode) || mount_id(target.get()) || spec_.named_grants.all.contains(path))
    return;
  cover_read_only(clone_tree(AT_FDCWD, closed_pipe_path(), path), target, path);
}

void SpecialFileCovers::freeze_if_privileged(int folder, const char* name,
                                             const std::string& folder_path) {
  if (!is_privileged_program(folder, name)) return;
  const std::string path = join_path(folder_path, name);
  const Fd target(openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
  if (!target && errno != ENOENT) throw_errno("cover", path);
  if (!target || mount_id(target.get()) || spec_.named_grants.all.contains(path)) return;
  try {
    if (cover_read_only(clone_tree(target.get(), "", path), target, path)) frozen_.push_back(path);
  } catch (const SystemError& error) {
    if (error.code() != ENOENT) throw;
  }
}

// The search for pipes starts again, as a folder must be watched before it is read. A user who has
// no inotify instance left gets the search alone.
void SpecialFileCovers::begin_watching() {
  pipes_.clear();
  if (!spec_.named_grants.read_only.empty())
    inotify_.reset(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  if (inotify_) readable_ = loop_.on_readable(inotify_.get(), [this] { read_events(); });
  for (const std::string& path : spec_.named_grants.read_only) pipes_.add(path);
  slices_left_ = kMostSlices;
  search_on();
}

void SpecialFileCovers::search_on() {
  const bool has_pipes = pipes_.advance(kEntriesInSlice);
  const bool has_programs = programs_.advance(kEntriesInSlice);
  if ((has_pipes || has_programs) && --slices_left_ > 0) {
    next_slice_ = loop_.after({}, [this] { search_on(); });
    return;
  }
  slices_left_ = 0;
  pipes_.clear();
  programs_.clear();
}

void SpecialFileCovers::read_events() {
  alignas(inotify_event) std::array<char, 8192> buffer{};
  const ssize_t count = read(inotify_.get(), buffer.data(), buffer.size());
  for (ssize_t offset = 0; offset < count;) {
    inotify_event event{};
    std::memcpy(&event, &buffer[offset], sizeof event);
    const auto folder = watched_.find(event.wd);
    if ((event.mask & IN_Q_OVERFLOW) != 0) {
      for (const std::string& path : spec_.named_grants.read_only) pipes_.add(path);
    } else if (folder != watched_.end() && event.len == 0) {
      watched_.erase(folder);  // it has been removed
    } else if (folder != watched_.end()) {
      const std::string path = join_path(folder->second, &buffer[offset + sizeof event]);
      if ((event.mask & IN_ISDIR) != 0) {
        pipes_.add(path);
      } else {
        cover_pipe(path);
      }
    }
    offset += static_cast<ssize_t>(sizeof event + event.len);
  }
  if (slices_left_ > 0) return;
  slices_left_ = kMostSlices;
  search_on();
}

}  // namespace corral::sandbox
