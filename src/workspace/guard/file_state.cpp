#include "workspace/guard/file_state.h"

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <thread>
#include <tuple>

#include "base/error.h"
#include "base/files.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/shortage.h"
#include "git/layout.h"
#include "workspace/file_system.h"
#include "workspace/guard/platform.h"

namespace corral::workspace {
namespace {

constexpr FileMoment kOneSecond = 1'000'000'000;
constexpr FileMoment kLongestTick = kOneSecond / 100;

bool create_draft(int folder, const std::string& name, const FileBody& body) {
  if (S_ISLNK(body.mode)) return symlinkat(body.bytes.c_str(), folder, name.c_str()) == 0;
  const Fd file(openat(folder, name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  return file && write_all(file.get(), body.bytes) && fchmod(file.get(), body.mode & 0777) == 0;
}

// Mixing two texts could make a reader see a setting that is in neither.
Fd open_alone(const FilePlace& place) {
  constexpr int kTriesWhileRead = 500;  // about a second
  for (int tries = 0; tries < kTriesWhileRead; ++tries) {
    Fd file = open_no_links(place.folder.get(), place.name, O_RDWR | O_NONBLOCK | O_NOCTTY);
    if (file ? keep_others_out(file.get()) : errno != EAGAIN) return file;
    file.reset();
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  errno = EBUSY;
  return {};
}

}  // namespace

FileMoment current_moment() {
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  return static_cast<FileMoment>(now.count());
}

FileMoment moment_of(const timespec& time) {
  return static_cast<FileMoment>(time.tv_sec) * kOneSecond + static_cast<FileMoment>(time.tv_nsec);
}

FileMoment latest_moment_of(FileMoment changed) {
  return changed + (changed % kOneSecond == 0 ? 2 * kOneSecond : 2 * kLongestTick);
}

bool is_failure_to_look(int code) {
  return is_shortage(code) || code == EIO;
}

std::string draft_name() {
  return ".corral-" + std::to_string(random_bits()).append(git::kInertHookSuffix);
}

bool has_changed_since(const struct stat& status, FileMoment start) {
  // Some file systems round down, by up to two seconds.
  const FileMoment changed = changed_time(status);
  return changed + (changed % kOneSecond == 0 ? 2 * kOneSecond : 0) >= start;
}

FileStamp FileStamp::of(const struct stat& status) {
  return {status.st_ino, static_cast<std::uint64_t>(status.st_size), changed_time(status)};
}

bool FileBody::acts_like(const FileBody& other) const {
  return bytes == other.bytes && ((mode ^ other.mode) & (S_IFMT | S_IXUSR)) == 0;
}

FilePlace::FilePlace(const std::string& absolute)
    : path(absolute),
      name(name_of(absolute)),
      folder(open_no_links(AT_FDCWD, std::string(parent_of(absolute)), O_RDONLY | O_DIRECTORY)),
      open_error(folder ? 0 : errno) {}

FilePlace::FilePlace(int top, const std::string& relative)
    : path(relative),
      name(name_of(relative)),
      folder(open_no_links(top,
                           parent_of(relative).empty() ? "." : std::string(parent_of(relative)),
                           O_RDONLY | O_DIRECTORY)),
      open_error(folder ? 0 : errno) {}

std::optional<struct stat> FilePlace::status() const {
  struct stat found {};
  errno = open_error;
  if (!folder || fstatat(folder.get(), name.c_str(), &found, AT_SYMLINK_NOFOLLOW) < 0) return {};
  return found;
}

std::optional<FileBody> FilePlace::read(std::size_t limit) const {
  auto found = status();
  if (!found) return {};
  if (S_ISLNK(found->st_mode)) {
    std::optional<std::string> target = read_link(name, folder.get());
    if (!target) return {};
    return FileBody{std::move(*target), found->st_mode};
  }
  errno = S_ISREG(found->st_mode) ? EFBIG : EINVAL;
  if (!S_ISREG(found->st_mode) || static_cast<std::size_t>(found->st_size) > limit) return {};
  // tar keeps the place of a link with an empty file that nobody may open.
  if (found->st_size == 0) return FileBody{"", found->st_mode};
  const Fd file = open_no_links(folder.get(), name, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  if (!file || fstat(file.get(), &*found) < 0 || !S_ISREG(found->st_mode)) return {};
  auto bytes = read_all(file.get(), limit);
  if (!bytes) return {};
  return FileBody{std::move(*bytes), found->st_mode};
}

void FilePlace::write(const FileBody& body) const {
  struct stat around {};
  if (!folder) throw SystemError("write " + path, open_error);
  check(fstat(folder.get(), &around), "write", path);
  const std::string draft = draft_name();
  const bool is_drafted = create_draft(folder.get(), draft, body);
  if (is_drafted && geteuid() == 0) {
    std::ignore =
        fchownat(folder.get(), draft.c_str(), around.st_uid, around.st_gid, AT_SYMLINK_NOFOLLOW);
  }
  if (is_drafted && renameat(folder.get(), draft.c_str(), folder.get(), name.c_str()) == 0) return;
  const int code = errno;
  unlinkat(folder.get(), draft.c_str(), 0);
  throw SystemError("write " + path, code);
}

void FilePlace::overwrite(const FileBody& body) const {
  const auto before = status();
  if (before && (before->st_mode & S_IWUSR) == 0) {
    std::ignore = fchmodat(folder.get(), name.c_str(), (before->st_mode & 0777) | S_IWUSR,
                           AT_SYMLINK_NOFOLLOW);
  }
  const Fd file = open_alone(*this);
  struct stat opened {};
  if (!file || fstat(file.get(), &opened) < 0) throw_errno("write", path);
  if (!S_ISREG(opened.st_mode)) throw SystemError("write " + path, EINVAL);
  const auto old_size = static_cast<std::size_t>(opened.st_size);
  // On a full disk it must fail before any of the old text is gone.
  if (body.bytes.size() > old_size &&
      (lseek(file.get(), 0, SEEK_END) < 0 ||
       !write_all(file.get(), std::string(body.bytes.size() - old_size, '\n')))) {
    const int code = errno;
    std::ignore = ftruncate(file.get(), opened.st_size);
    throw SystemError("write " + path, code);
  }
  // Were corral killed before the cut, the rest would be blank lines.
  std::string text = body.bytes;
  if (text.size() < old_size) text.resize(old_size, '\n');
  if (lseek(file.get(), 0, SEEK_SET) < 0 || !write_all(file.get(), text) ||
      ftruncate(file.get(), static_cast<off_t>(body.bytes.size())) < 0 ||
      fchmod(file.get(), body.mode & 0777) < 0) {
    throw_errno("write", path);
  }
}

}  // namespace corral::workspace
