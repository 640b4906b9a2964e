corral_helper(corral-image main.cpp)
