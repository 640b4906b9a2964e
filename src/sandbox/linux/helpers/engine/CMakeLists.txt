corral_helper(corral-engine exit_status.cpp main.cpp root.cpp runtime.cpp service.cpp settings.cpp)
