#include "base/files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>

#include <sys/file.h>
#include "base/error.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/shortage.h"

namespace corral {
namespace {

std::optional<std::string> read_if_regular(const Fd& file, std::size_t limit) {
  struct stat status {};
  if (!file || fstat(file.get(), &status) < 0) return std::nullopt;
  if (!S_ISREG(status.st_mode)) {
    errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    return std::nullopt;
  }
  return read_all(file.get(), limit);
}

constexpr int kReadWithoutWaiting = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

}  // namespace

std::optional<std::string> read_file(const std::string& path, std::size_t limit, int folder) {
  return read_if_regular(Fd(openat(folder, path.c_str(), kReadWithoutWaiting)), limit);
}

std::optional<std::string> read_no_links(int folder, const std::string& path, std::size_t limit) {
  return read_if_regular(open_no_links(folder, path, kReadWithoutWaiting), limit);
}

std::optional<std::string> read_link(const std::string& path, int folder) {
  std::array<char, PATH_MAX> target{};
  const ssize_t size = readlinkat(folder, path.c_str(), target.data(), target.size());
  if (size < 0) return std::nullopt;
  return std::string(target.data(), size);
}

bool has_entry(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) == 0) return true;
  throw_if_shortage("look at", path);
  return false;
}

void replace_file(int folder, const std::string& name, std::string_view content, mode_t mode) {
  // Random, since every sandbox's init has the same pid.
  const std::string draft = name + ".new" + std::to_string(random_bits());
  const Fd file(check(openat(folder, draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode),
                      "create", name));
  if (!write_all(file.get(), content) ||
      renameat(folder, draft.c_str(), folder, name.c_str()) < 0) {
    const int code = errno;
    unlinkat(folder, draft.c_str(), 0);
    throw SystemError("write " + name, code);
  }
}

Fd make_folders(const std::string& path) {
  constexpr int kFlags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
  Fd folder(open(path.c_str(), kFlags));
  if (folder) return folder;
  if (errno != ENOENT) throw_errno("open", path);
  make_folders(std::string(parent_of(path)));
  if (mkdir(path.c_str(), 0700) < 0 && errno != EEXIST) throw_errno("create", path);
  return Fd(check(open(path.c_str(), kFlags), "open", path));
}

void store_file(std::string_view path, std::string_view content) {
  replace_file(make_folders(std::string(parent_of(path))).get(), std::string(name_of(path)),
               content);
}

void wait_for_lock(int fd, int kind, std::string_view what) {
  while (flock(fd, kind) < 0) {
    if (errno != EINTR) throw_errno("lock", what);
  }
}

std::optional<std::vector<FolderEntry>> list_folder(int folder, const std::string& path) {
  return read_folder(Fd(openat(folder, path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)));
}

std::vector<FolderEntry> entries_of(int folder, const std::string& path) {
  std::optional<std::vector<FolderEntry>> entries = list_folder(folder, path);
  if (!entries) throw_if_shortage("list", path == "." ? "a folder" : path);
  return std::move(entries).value_or(std::vector<FolderEntry>());
}

std::vector<FolderEntry> entries_if_listed(int folder, const std::string& path) {
  return list_folder(folder, path).value_or(std::vector<FolderEntry>());
}

std::optional<FolderListing> list_if_small(const Fd& opened, off_t most_bytes) {
  struct stat status {};
  if (!opened || fstat(opened.get(), &status) < 0 || status.st_size > most_bytes) return {};
  auto entries = read_folder(opened);
  if (!entries) return {};
  return FolderListing{status, std::move(*entries)};
}

}  // namespace corral
