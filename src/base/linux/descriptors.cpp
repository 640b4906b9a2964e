#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/error.h"
#include "base/files.h"
#include "base/folder_entry.h"

namespace corral {

const int kPathOnly = O_PATH;

Pipe make_pipe() {
  std::array<int, 2> ends{};
  check(pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  return {Fd(ends[0]), Fd(ends[1])};
}

Fd open_no_links(int folder, const std::string& path, int flags, mode_t mode) {
  open_how how{};
  how.flags = flags | O_CLOEXEC;
  how.mode = mode;
  how.resolve = RESOLVE_NO_SYMLINKS | (path.starts_with('/') ? 0 : RESOLVE_BENEATH);
  const char* name = path.empty() ? "." : path.c_str();
  return Fd(static_cast<int>(syscall(SYS_openat2, folder, name, &how, sizeof how)));
}

// A launch lists dozens of folders, and readdir would double the system calls for each.
std::optional<std::vector<FolderEntry>> read_folder(const Fd& opened) {
  if (!opened) return std::nullopt;
  std::vector<FolderEntry> entries;
  alignas(dirent64) std::array<char, 8192> buffer;
  while (true) {
    const long count = syscall(SYS_getdents64, opened.get(), buffer.data(), buffer.size());
    // A folder that has been removed answers ENOENT, and is empty.
    if (count == 0 || (count < 0 && errno == ENOENT)) return entries;
    if (count < 0) return std::nullopt;
    for (long at = 0; at < count;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&buffer[at]);
      add_folder_entry(opened.get(), entry->d_name, entry->d_type, entries);
      at += entry->d_reclen;
    }
  }
}

}  // namespace corral
