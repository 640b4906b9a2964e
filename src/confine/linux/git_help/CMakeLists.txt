include(Helper)
corral_helper(corral-git inside/launcher.cpp)
corral_preload(corral-git inside/calls.cpp inside/covered.cpp inside/denied.cpp
               inside/git_command.cpp inside/stash.cpp)
