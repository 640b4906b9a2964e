#pragma once

// What the platforms' read_folder have in common.

#include <dirent.h>
#include <sys/stat.h>

#include <string_view>
#include <vector>

#include "base/files.h"

namespace corral {

// `type` is a dirent's d_type, which some file systems leave unknown.
inline void add_folder_entry(int folder, const char* name, unsigned char type,
                             std::vector<FolderEntry>& entries) {
  const std::string_view text = name;
  if (text == "." || text == "..") return;
  mode_t mode = DTTOIF(type);
  struct stat status {};
  if (type == DT_UNKNOWN && fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
    mode = status.st_mode;
  }
  const auto other = S_ISLNK(mode) ? FolderEntry::Kind::Link : FolderEntry::Kind::Other;
  entries.push_back({std::string(text), S_ISDIR(mode) ? FolderEntry::Kind::Folder : other});
}

}  // namespace corral
