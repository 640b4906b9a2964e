#pragma once

#include <string>

namespace corral {

// What a folder keeps when it is renamed, and no later folder has. Empty if it is missing, or its
// file system does not record when it was made: an inode's number alone is soon used again.
std::string identity_of_folder(const std::string& path);

}  // namespace corral
