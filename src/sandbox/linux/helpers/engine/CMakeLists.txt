corral_helper(corral-engine chores.cpp exit_status.cpp main.cpp root.cpp runtime.cpp service.cpp settings.cpp)
