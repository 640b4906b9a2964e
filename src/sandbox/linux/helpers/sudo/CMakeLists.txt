corral_helper(corral-sudo main.cpp)
corral_preload(corral-sudo look_files.cpp look_ids.cpp)
