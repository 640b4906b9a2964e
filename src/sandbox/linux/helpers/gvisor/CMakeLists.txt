corral_helper(corral-gvisor inside.cpp main.cpp outside.cpp)
corral_preload(corral-gvisor old_stat.cpp)
