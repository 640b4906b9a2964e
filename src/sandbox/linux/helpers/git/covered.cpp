#include "sandbox/linux/helpers/git/covered.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <span>

#include "plan/git_help.h"
#include "sandbox/git_help.h"

namespace corral::sandbox::help {
namespace {

constexpr std::uint64_t kSecond = 1'000'000'000;
constexpr time_t kLongestTimeToNote = 2;

std::string in_guard_folder(const std::string& name) {
  return std::string(plan::kGuardFolder) + "/" + name;
}

std::string link_text(int folder, const char* path) {
  std::array<char, PATH_MAX> text{};
  return readlinkat(folder, path, text.data(), text.size() - 1) > 0 ? text.data() : "";
}

// The copies lie in a folder that is made for the run.
time_t earliest_copy_time() {
  struct statx folder {};
  statx(AT_FDCWD, plan::kGuardFolder, 0, STATX_BTIME, &folder);
  return (folder.stx_mask & STATX_BTIME) != 0 ? folder.stx_btime.tv_sec : 0;
}

void read_new_originals(std::map<std::uint64_t, OriginalFile>& originals) {
  static off_t offset = 0;
  static const int kList =
      openat(AT_FDCWD, in_guard_folder(kOriginalsName).c_str(), O_RDONLY | O_CLOEXEC);
  std::array<OriginalFile, 64> added{};
  for (std::size_t count = added.size(); count == added.size();) {
    const ssize_t bytes = kList < 0 ? 0 : pread(kList, added.data(), sizeof added, offset);
    count = bytes > 0 ? bytes / sizeof(OriginalFile) : 0;
    offset += static_cast<off_t>(count * sizeof(OriginalFile));
    for (const OriginalFile& note : std::span(added).first(count)) {
      // While the content stays, git's index has the first of them.
      OriginalFile& noted = originals[note.copy_inode];
      if (noted.size != note.size || noted.modified != note.modified) noted = note;
    }
  }
}

std::string whole_path(int folder, const char* path) {
  const int file = openat(folder, path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
  std::string whole = link_text(AT_FDCWD, ("/proc/self/fd/" + std::to_string(file)).c_str());
  close(file);
  return whole;
}

std::span<char*> rm_arguments;

bool write_at_start(int file, const std::string& text) {
  return pwrite(file, text.data(), text.size(), 0) == static_cast<ssize_t>(text.size());
}

}  // namespace

std::string copy_behind_link(const char* path, int folder) {
  constexpr std::size_t kNameLength = 25;  // a run's id, a dash and 16 digits
  const std::string target = link_text(folder, path);
  const std::size_t slash = target.rfind('/');
  if (slash == std::string::npos || target.size() - slash - 1 != kNameLength) return "";
  for (const char* ending : {kLinkTextSuffix, ""}) {
    std::string copy = plan::kLinkedCopies + target.substr(slash) + ending;
    struct stat status {};
    if (fstatat(AT_FDCWD, copy.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) return copy;
  }
  return "";
}

void note_removal_of_link(int folder, const char* path) {
  const std::string copy = copy_behind_link(path, folder);
  if (!copy.empty())
    close(openat(AT_FDCWD, (copy + kRemovedSuffix).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
}

void restore_identity(struct stat& status) {
  static const time_t kEarliest = earliest_copy_time();
  if (status.st_ctime < kEarliest || S_ISDIR(status.st_mode)) return;
  static std::mutex mutex;
  static auto& originals = *new std::map<std::uint64_t, OriginalFile>();  // needed until the exit
  static time_t last_read = 0;
  const std::lock_guard lock(mutex);
  // A file is noted within moments of its change, so an older one needs no new look at the notes.
  if (status.st_ctime >= last_read - kLongestTimeToNote) {
    last_read = time(nullptr);
    read_new_originals(originals);
  }
  const auto found = originals.find(status.st_ino);
  if (found == originals.end()) return;
  const OriginalFile& original = found->second;
  if (original.size != static_cast<std::uint64_t>(status.st_size) ||
      original.modified != status.st_mtim.tv_sec * kSecond + status.st_mtim.tv_nsec) {
    return;
  }
  status.st_dev = original.device;
  status.st_ino = original.inode;
  status.st_ctim = {static_cast<time_t>(original.changed / kSecond),
                    static_cast<long>(original.changed % kSecond)};
}

int remove_cover(int folder, const char* path, bool is_folder) {
  std::uint64_t bits = 0;
  if (getrandom(&bits, sizeof bits, 0) < 0) return EBUSY;
  const std::string request = std::to_string(bits) + " " + whole_path(folder, path);
  const int pipe =
      openat(AT_FDCWD, in_guard_folder(kRemovalsName).c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC);
  const bool is_sent = pipe >= 0 && write(pipe, request.c_str(), request.size() + 1) > 0;
  if (pipe >= 0) close(pipe);
  const std::string answer = in_guard_folder(std::to_string(bits));
  constexpr int kMostWaits = 100'000;  // half a minute
  for (int waits = 0; is_sent && waits < kMostWaits; ++waits, usleep(250)) {
    const std::string code = link_text(AT_FDCWD, answer.c_str());
    if (code.empty()) continue;
    syscall(SYS_unlinkat, AT_FDCWD, answer.c_str(), 0);
    // The guard may have taken the cover off meanwhile.
    if (code == "0" || syscall(SYS_unlinkat, folder, path, is_folder ? AT_REMOVEDIR : 0) == 0)
      return 0;
    return static_cast<int>(std::strtol(code.c_str(), nullptr, 10));
  }
  return EBUSY;
}

// The text is never shorter than both the old and the new, so a reader finds no empty file.
bool move_into_cover(int from_folder, const char* from, int to_folder, const char* to) {
  struct stat source {};
  struct stat target {};
  if (fstatat(from_folder, from, &source, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(source.st_mode) ||
      fstatat(to_folder, to, &target, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(target.st_mode) ||
      fchmodat(to_folder, to, target.st_mode | S_IWUSR, 0) < 0) {
    return false;
  }
  const int input = openat(from_folder, from, O_RDONLY | O_CLOEXEC);
  const int output = openat(to_folder, to, O_WRONLY | O_CLOEXEC);
  std::string text(source.st_size, '\0');
  bool is_moved =
      input >= 0 && output >= 0 && pread(input, text.data(), text.size(), 0) == source.st_size;
  if (source.st_size < target.st_size) text.resize(target.st_size, '\n');
  is_moved = is_moved && write_at_start(output, text) && ftruncate(output, source.st_size) == 0 &&
             fchmod(output, source.st_mode & ACCESSPERMS) == 0;
  close(input);
  close(output);
  return is_moved && syscall(SYS_unlinkat, from_folder, from, 0) == 0;
}

void note_rm_arguments(std::span<char*> words) {
  rm_arguments = words.subspan(1);
}

bool goes_with_git_folder(int folder, const char* path) {
  const std::string whole = whole_path(folder, path);
  const std::string around = whole.substr(0, whole.rfind('/'));
  return is_mount_point(AT_FDCWD, around.c_str()) && around.ends_with(".git") &&
         std::ranges::any_of(rm_arguments, [&](const char* word) {
           return (around + "/").starts_with(whole_path(AT_FDCWD, word) + "/") && word[0] != '-' &&
                  faccessat(AT_FDCWD, word, F_OK, 0) == 0;
         });
}

bool is_mount_point(int folder, const char* path) {
  struct statx status {};
  return statx(folder, path, AT_SYMLINK_NOFOLLOW, 0, &status) == 0 &&
         (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

}  // namespace corral::sandbox::help
