find_package(nlohmann_json REQUIRED)
corral_folder(record USES plan LIBRARIES nlohmann_json::nlohmann_json Threads::Threads)
