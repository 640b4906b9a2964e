#include "sandbox/linux/launcher/sudo/host_tree.h"

#include <fmt/format.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"

namespace corral::sandbox {
namespace {

bool is_for_everyone(const struct stat& status) {
  if (S_ISLNK(status.st_mode)) return true;
  const mode_t needed = S_ISDIR(status.st_mode) ? S_IROTH | S_IXOTH : S_IROTH;
  return (S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)) &&
         (status.st_mode & needed) == needed;
}

void walk_entry(int folder, const std::string& name, const std::string& path, HostEntries wanted,
                int depth, const std::function<bool(const HostEntry&)>& visit) {
  struct stat status {};
  if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) return;
  const bool is_folder = S_ISDIR(status.st_mode);
  if (!is_for_everyone(status) || (wanted == HostEntries::Folders && !is_folder)) return;
  if (!visit({folder, name, path, status}) || !is_folder || depth == 0) return;
  const Fd inner(openat(folder, name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  auto entries = entries_of(inner.get());
  if (wanted == HostEntries::Folders) {
    std::erase_if(entries, [](const auto& it) { return it.kind != FolderEntry::Kind::Folder; });
  }
  std::ranges::sort(entries, {}, &FolderEntry::name);
  for (const FolderEntry& entry : entries) {
    walk_entry(inner.get(), entry.name, join_path(path, entry.name), wanted, depth - 1, visit);
  }
}

void copy_host_file(const HostEntry& entry, int destination, const char* place) {
  constexpr int kRead = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
  const Fd from(openat(entry.folder, entry.name.c_str(), kRead));
  if (!from) return;  // it has gone since, or the user may not read it after all
  const Fd to(check(openat(destination, place, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                           entry.status.st_mode & ACCESSPERMS),
                    "copy", entry.path));
  while (check(sendfile(to.get(), from.get(), nullptr, INT_MAX), "copy", entry.path) > 0) {
  }
  const std::array times{entry.status.st_atim, entry.status.st_mtim};
  futimens(to.get(), times.data());
}

}  // namespace

void walk_host(const std::string& top, HostEntries wanted, int depth,
               const std::function<bool(const HostEntry&)>& visit) {
  walk_entry(AT_FDCWD, top, top, wanted, depth, visit);
}

void copy_entry(const HostEntry& entry, int destination) {
  const char* place = entry.path.c_str() + 1;
  if (S_ISDIR(entry.status.st_mode)) {
    if (mkdirat(destination, place, 0755) < 0 && errno != EEXIST) throw_errno("copy", entry.path);
  } else if (S_ISREG(entry.status.st_mode)) {
    copy_host_file(entry, destination, place);
  } else if (const auto target = read_link(entry.name, entry.folder)) {
    check(symlinkat(target->c_str(), destination, place), "copy", entry.path);
  }
}

void HostStamp::add(std::string_view text) {
  hash_ = add_to_digest(hash_, text);
}

void HostStamp::add(std::string_view path, const struct stat& status) {
  const std::array<std::int64_t, 4> facts{status.st_mode, status.st_size, status.st_mtim.tv_sec,
                                          status.st_mtim.tv_nsec};
  add(path);
  add({reinterpret_cast<const char*>(facts.data()), sizeof facts});
}

void HostStamp::add_file(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) == 0) add(path, status);
}

std::string HostStamp::text() const {
  return fmt::format("{:016x}", hash_);
}

}  // namespace corral::sandbox
