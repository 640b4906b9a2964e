// fanotify, and not inotify, whose watches the user's editors and the command's own servers need.

#include "workspace/guard/folder_watch.h"

#include <fcntl.h>
#include <sys/fanotify.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

#include "base/test_switches.h"

namespace corral::workspace {
namespace {

constexpr std::size_t kMaxWatchedFolders = 100'000;
constexpr std::uint64_t kWatchedEvents = FAN_CREATE | FAN_MOVED_TO | FAN_ATTRIB | FAN_CLOSE_WRITE |
                                         FAN_DELETE_SELF | FAN_ONDIR | FAN_EVENT_ON_CHILD;
constexpr std::uint64_t kCloseEvents = FAN_MODIFY | FAN_DELETE | FAN_MOVED_FROM;

template <typename Header>
Header header_of(std::string_view bytes) {
  Header header{};
  std::memcpy(&header, bytes.data(), std::min(sizeof header, bytes.size()));
  return header;
}

// As an event gives it: the file system's id, then the file handle.
std::string name_in_events(int folder) {
  struct statfs system {};
  alignas(file_handle) std::array<char, sizeof(file_handle) + MAX_HANDLE_SZ> space{};
  auto* handle = reinterpret_cast<file_handle*>(space.data());
  handle->handle_bytes = MAX_HANDLE_SZ;
  int mount = 0;
  if (fstatfs(folder, &system) < 0 ||
      name_to_handle_at(folder, "", handle, &mount, AT_EMPTY_PATH) < 0) {
    return "";
  }
  return std::string(reinterpret_cast<const char*>(&system.f_fsid), sizeof system.f_fsid)
      .append(space.data(), sizeof(file_handle) + handle->handle_bytes);
}

}  // namespace

FolderWatch::FolderWatch() {
  if (is_dropped("folder-watch")) return;
  source_.reset(
      fanotify_init(FAN_CLASS_NOTIF | FAN_CLOEXEC | FAN_NONBLOCK | FAN_REPORT_DFID_NAME, O_RDONLY));
}

// close() would sleep until the kernel has freed the watches, which takes as long as a launch. So
// they are only removed, and are freed while the run is wound up.
FolderWatch::~FolderWatch() {
  if (source_) fanotify_mark(source_.release(), FAN_MARK_FLUSH, 0, AT_FDCWD, nullptr);
}

std::optional<std::size_t> FolderWatch::add(int folder, bool closely) {
  if (!source_) return std::nullopt;
  std::string name = name_in_events(folder);
  if (name.empty() || (numbers_.size() >= kMaxWatchedFolders && !numbers_.contains(name)) ||
      fanotify_mark(source_.get(), FAN_MARK_ADD, kWatchedEvents | (closely ? kCloseEvents : 0),
                    folder, nullptr) < 0) {
    return std::nullopt;
  }
  return numbers_.try_emplace(std::move(name), next_number_++).first->second;
}

bool FolderWatch::take(std::vector<Change>& changes) {
  constexpr std::size_t kIdBytes = sizeof(__kernel_fsid_t);
  std::vector<char> buffer(256 << 10);
  const ssize_t count = source_ ? read(source_.get(), buffer.data(), buffer.size()) : 0;
  bool is_whole = true;
  for (std::string_view rest(buffer.data(), std::max<ssize_t>(count, 0)); !rest.empty();) {
    const auto event = header_of<fanotify_event_metadata>(rest);
    std::string_view record = rest.substr(0, event.event_len).substr(event.metadata_len);
    rest.remove_prefix(event.event_len);
    if (record.empty()) {  // the queue ran over
      is_whole = false;
      continue;
    }
    record.remove_prefix(sizeof(fanotify_event_info_header));
    const std::size_t length =
        kIdBytes + sizeof(file_handle) + header_of<unsigned>(record.substr(kIdBytes));
    const auto folder = numbers_.find(std::string(record.substr(0, length)));
    const std::string_view name = record.substr(length, record.find('\0', length) - length);
    const bool is_folder = (event.mask & FAN_ONDIR) != 0;
    if (folder != numbers_.end() && (event.mask & FAN_DELETE_SELF) != 0 && name == ".") {
      changes.push_back({.folder = folder->second, .is_gone = true});
      numbers_.erase(folder);
    } else if (folder != numbers_.end()) {
      changes.push_back({folder->second, std::string(name), is_folder});
    } else if (name != ".") {  // a subfolder's own change comes under its own name
      is_whole = false;
    }
  }
  return is_whole;
}

}  // namespace corral::workspace
