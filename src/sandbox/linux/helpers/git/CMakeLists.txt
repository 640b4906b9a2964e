corral_helper(corral-git launcher.cpp)
corral_preload(corral-git calls.cpp covered.cpp denied.cpp
               git_command.cpp stash.cpp worktrees.cpp)
