include(Helper)
corral_helper(corral-sudo inside/main.cpp)
corral_preload(corral-sudo inside/look_files.cpp inside/look_ids.cpp)
