#pragma once

#include <string_view>

namespace corral::sandbox::help {

// git drops its record of a work tree that it cannot find, unless that is locked. True for the lock
// of one that is only outside the sandbox, while git would drop it.
bool is_lock_of_unseen_work_tree(const char* path);

// git holds that lock while it adds a work tree.
void note_removal_of_lock(std::string_view path);

}  // namespace corral::sandbox::help
