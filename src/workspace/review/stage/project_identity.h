#pragma once

#include <cstdint>
#include <string>

namespace corral::workspace {

// What a folder keeps when it is renamed, and no later folder has. Empty if it is missing, or its
// file system does not record when it was made: an inode's number alone is soon used again.
std::string identity_of_folder(const std::string& path);

// Whether another folder has taken the place of the one that was at `path` at that time, in
// nanoseconds. `identity` is empty if none was noted then.
bool is_other_folder(const std::string& path, const std::string& identity, std::uint64_t time);

// Where the folder with that identity is, if it was only renamed; or empty text.
std::string find_folder_beside(const std::string& path, const std::string& identity);

}  // namespace corral::workspace
