#include "workspace/guard/run_folder.h"

#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <thread>
#include <tuple>

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "base/resolve.h"
#include "record/names.h"
#include "sandbox/git_help.h"
#include "sandbox/guard_link.h"
#include "workspace/file_system.h"

namespace corral::workspace {
namespace {

constexpr const char* kEndNote = "ended";
constexpr const char* kPlaceholderNote = "placeholder-";

Fd make_subfolder(int folder, const std::string& name) {
  if (mkdirat(folder, name.c_str(), 0700) < 0) {
    if (errno != EEXIST) return {};
    std::ignore = fchmodat(folder, name.c_str(), 0700, 0);  // a sandbox may have closed it
  }
  return open_no_links(folder, name, O_RDONLY | O_DIRECTORY);
}

}  // namespace

GuardFolder::GuardFolder(const record::StoredRun& run)
    : id_(run.id()), top_(join_path(resolve(run.project_state).path, kGuardStateName)) {
  const Fd top = make_subfolder(AT_FDCWD, top_);
  if (top) own_ = make_subfolder(top.get(), id_);
  if (own_) shared_ = make_subfolder(own(), "shared");
  if (shared_) copies_ = make_subfolder(shared(), sandbox::kCopiesName);
  if (copies_) links_ = make_subfolder(top.get(), "links");
  error_ = links_ ? 0 : errno;
}

void GuardFolder::require() const {
  if (error_ != 0) throw SystemError("create " + shared_path(), error_);
}

bool GuardFolder::has_company() const {
  const auto entries = list_folder(AT_FDCWD, top_);
  if (!entries) return errno != ENOENT;
  return std::ranges::any_of(*entries, [&](const FolderEntry& entry) {
    return entry.name != id_ && record::is_run_id(entry.name);
  });
}

Fd GuardFolder::take_turn() const {
  constexpr int kMostWaits = 100;
  Fd top = open_no_links(AT_FDCWD, top_, O_RDONLY | O_DIRECTORY);
  for (int waits = 0; top && waits < kMostWaits && flock(top.get(), LOCK_EX | LOCK_NB) < 0;
       ++waits) {
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
  return top;
}

bool GuardFolder::has_run(std::string_view id) const {
  return record::is_run_id(id) && has_entry(join_path(top_, id));
}

Fd GuardFolder::open_end_note() const {
  return Fd(openat(own(), kEndNote, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
}

void GuardFolder::note_end() const {
  std::ignore = fchmodat(own(), kEndNote, S_IRUSR, 0);
}

// init writes no byte, for which there might be no room. It marks the file by its mode.
std::optional<FileMoment> GuardFolder::end_time() const {
  struct stat status {};
  if (fstatat(own(), kEndNote, &status, 0) < 0 || (status.st_mode & S_IWUSR) != 0) return {};
  return changed_time(status);
}

void GuardFolder::note_placeholder(const std::string& path, ino_t inode) const {
  std::ignore = symlinkat(path.c_str(), own(), (kPlaceholderNote + std::to_string(inode)).c_str());
}

void GuardFolder::remove_placeholders() const {
  const std::optional<FileMoment> ended = end_time();
  for (const FolderEntry& note : entries_if_listed(own())) {
    const std::optional<std::string> path = read_link(note.name, own());
    if (!path) continue;
    const FilePlace place(*path);
    const std::optional<struct stat> status = place.status();
    if (status && status->st_size == 0 && (!ended || changed_time(*status) <= *ended) &&
        note.name == kPlaceholderNote + std::to_string(status->st_ino)) {
      unlinkat(place.folder.get(), place.name.c_str(), 0);
    }
  }
}

void GuardFolder::note_original(const struct stat& copy, const struct stat& original) {
  const sandbox::OriginalFile record{.copy_inode = copy.st_ino,
                                     .size = static_cast<std::uint64_t>(copy.st_size),
                                     .modified = modified_time(copy),
                                     .device = static_cast<std::uint64_t>(original.st_dev),
                                     .inode = original.st_ino,
                                     .changed = changed_time(original)};
  originals_.append(reinterpret_cast<const char*>(&record), sizeof record);
}

void GuardFolder::flush_originals() {
  if (originals_.empty()) return;
  const Fd file = open_no_links(shared(), sandbox::kOriginalsName,
                                O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_NOCTTY, 0600);
  struct stat status {};
  if (file && fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode)) {
    write_all(file.get(), originals_);
  }
  originals_.clear();
}

void GuardFolder::remove() {
  const Fd top = open_no_links(AT_FDCWD, top_, O_RDONLY | O_DIRECTORY);
  if (own_) remove_tree(own(), "shared");  // first, as a later sweep would need the note
  if (top) remove_tree(top.get(), id_);
  // The folder itself stays, as a run that is starting may be about to mount it.
  const bool is_last = !has_company();
  for (const FolderEntry& entry : entries_if_listed(links())) {
    if (is_last || entry.name.starts_with(id_)) remove_tree(links(), entry.name);
  }
}

}  // namespace corral::workspace
