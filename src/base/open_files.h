#pragma once

// Asking about descriptors.

#include <span>
#include <string>
#include <vector>

#include "base/fd.h"

namespace corral {

std::vector<int> numbers_of(std::span<const Fd> fds);

bool is_same_inode(int one, int other);

// The file's name in Linux's /proc, for a call that takes no descriptor.
std::string path_of_descriptor(int fd);

}  // namespace corral
