#pragma once

// Starting a child process, and learning how it ended.

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

namespace corral {

// For exec. The pointers lead into `texts`.
std::vector<char*> null_terminated(const std::vector<std::string>& texts);

// Ends a forked child with the status that `work` returns, or reports what it throws and ends with
// 125. So nothing of the parent's runs twice.
[[noreturn]] void exit_with(const std::function<int()>& work);

// Waits through signals. The status is waitpid's, or -1 if there is no such child.
int wait_for_child(pid_t child);

// A waitpid status as a shell gives it.
int shell_status(int wait_status);

}  // namespace corral
