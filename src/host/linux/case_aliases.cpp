#include "host/case_aliases.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>

#include "base/files.h"
#include "base/letters.h"
#include "base/path.h"

namespace corral::host {
namespace {

// Their server matches names. A local file system that ignores case tells the kernel so.
bool is_served_by_another(const struct statfs& system) {
  constexpr auto kFuseMagic = 0x65735546;  // virtiofs too
  return system.f_type == V9FS_MAGIC || system.f_type == kFuseMagic;
}

std::string with_case_swapped(std::string name) {
  for (char& letter : name) {
    if (is_alphanumeric(letter) && !is_digit(letter)) letter ^= 'a' ^ 'A';
  }
  return name;
}

}  // namespace

bool has_case_aliases(std::string folder) {
  for (; folder != "/"; folder = std::string(parent_of(folder))) {
    struct statfs system {};
    if (statfs(folder.c_str(), &system) < 0) continue;
    if (!is_served_by_another(system)) return false;
    const std::vector<FolderEntry> entries = entries_of(AT_FDCWD, folder);
    for (const FolderEntry& entry : entries) {
      const std::string other = with_case_swapped(entry.name);
      if (std::ranges::count(entries, other, &FolderEntry::name) == 0)
        return has_entry(join_path(folder, other));
    }
  }
  return false;
}

}  // namespace corral::host
