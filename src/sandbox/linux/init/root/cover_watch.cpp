#include "sandbox/linux/init/root/cover_watch.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstring>

#include "base/error.h"
#include "base/files.h"
#include "base/open_files.h"
#include "base/text.h"

namespace corral::sandbox {
namespace {

// Closing an inotify instance waits for the kernel for longer than a launch takes, so a short run
// uses dnotify. That does not name the new entry, so each event has every cover checked.
constexpr std::chrono::seconds kShortRun{1};
constexpr std::size_t kMostMountsForDnotify = 128;

[[noreturn]] void refuse_unwatched(const std::string& setting) {
  throw Error("cannot watch the denied and guarded files: " + setting + " is used up",
              {{"raise it", "sudo sysctl " + setting + "=524288"}});
}

}  // namespace

CoverWatch::CoverWatch(Root& root, std::size_t mounts, EventLoop& loop, bool is_first)
    : root_(root), mounts_(mounts), loop_(loop) {
  const bool has_dnotify = is_first && FolderSignals::are_offered();
  if (!has_dnotify || mounts > kMostMountsForDnotify) {
    if (use_inotify()) return;
    make_pipe();  // throws if it is descriptors that have run out
    if (!has_dnotify) refuse_unwatched("fs.inotify.max_user_instances");
  }
  signals_.emplace(loop, [this] { refresh(0, mounts_); });
  refresh(0, mounts);
  changeover_ = loop.after(kShortRun, [this] { change_to_inotify(); });
}

bool CoverWatch::use_inotify() {
  inotify_.reset(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  if (!inotify_ && errno == EMFILE) return false;
  if (!inotify_) throw_errno("watch the denied and guarded files");
  refresh(0, mounts_);
  readable_ = loop_.on_readable(inotify_.get(), [this] { read_events(); });
  return true;
}

void CoverWatch::change_to_inotify() {
  try {
    if (use_inotify()) signals_.reset();
  } catch (const Error&) {
    // Its watches are used up, so dnotify goes on. Any other failure comes again here, and is
    // fatal.
    inotify_.reset();
    refresh(0, mounts_);
  }
}

int CoverWatch::watch_folder(int folder) {
  if (!inotify_) return signals_->watch(folder) ? 0 : -1;
  const std::string handle = path_of_descriptor(folder);
  const int watched = inotify_add_watch(inotify_.get(), handle.c_str(), IN_CREATE | IN_MOVED_TO);
  if (watched < 0 && errno == ENOSPC) refuse_unwatched("fs.inotify.max_user_watches");
  return watched;
}

void CoverWatch::watch(std::size_t index, Watched& last) {
  const Root::Position where = root_.position(index);
  const std::vector<std::string_view> names = split(where.path, '/');
  int folder = where.folder;
  Fd held;
  for (std::size_t depth = 0; depth < names.size() && folder >= 0; ++depth) {
    const std::string name(names[depth]);
    const int number = depth == 0 && folder == last.folder ? last.number : watch_folder(folder);
    // A folder that init cannot read is another user's, who alone can replace what is in it.
    if (number < 0 && errno != EACCES) throw_errno("watch the folder around", where.path);
    if (number >= 0 && inotify_) waiting_[{number, name}].insert(index);
    if (depth == 0) last = number >= 0 ? Watched{folder, number} : Watched{};
    if (depth + 1 == names.size()) return;
    held = open_no_links(folder, name, O_PATH | O_DIRECTORY);
    folder = held.get();
  }
}

// Watching comes first, so that no change falls between the two.
void CoverWatch::refresh(std::size_t first, std::size_t end) {
  Watched last;
  for (std::size_t index = first; index < end; ++index) {
    if (!root_.can_be_replaced(index)) continue;
    watch(index, last);
    root_.restore(index);
  }
}

void CoverWatch::read_events() {
  alignas(inotify_event) std::array<char, 8192> buffer{};
  const ssize_t count = read(inotify_.get(), buffer.data(), buffer.size());
  std::set<std::size_t> touched;
  for (ssize_t offset = 0; offset < count;) {
    inotify_event event{};
    std::memcpy(&event, &buffer[offset], sizeof event);
    if ((event.mask & IN_Q_OVERFLOW) != 0) return refresh(0, mounts_);
    if (event.len > 0) {
      const auto found = waiting_.find({event.wd, &buffer[offset + sizeof event]});
      if (found != waiting_.end()) touched.insert(found->second.begin(), found->second.end());
    }
    offset += static_cast<ssize_t>(sizeof event + event.len);
  }
  for (const std::size_t index : touched) refresh(index, root_.end_of_subtree(index));
}

}  // namespace corral::sandbox
