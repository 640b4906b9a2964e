corral_helper(corral-engine main.cpp root.cpp runtime.cpp service.cpp settings.cpp)
