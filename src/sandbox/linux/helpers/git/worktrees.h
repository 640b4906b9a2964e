#pragma once

namespace corral::sandbox::help {

// git drops its record of a work tree that it cannot find, unless that is locked. True for the lock
// of one that is only outside the sandbox, while git would drop it.
bool is_lock_of_unseen_work_tree(const char* path);

}  // namespace corral::sandbox::help
