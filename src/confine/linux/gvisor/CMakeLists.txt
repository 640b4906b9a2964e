include(Helper)
corral_helper(corral-gvisor helper/inside.cpp helper/main.cpp helper/outside.cpp)
corral_preload(corral-gvisor helper/old_stat.cpp)
