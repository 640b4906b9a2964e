corral_helper(corral-engine chores.cpp main.cpp relay.cpp root.cpp runtime.cpp service.cpp settings.cpp)
