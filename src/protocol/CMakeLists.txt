find_package(Boost 1.74 REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED)
corral_folder(protocol USES base LIBRARIES Boost::headers nlohmann_json::nlohmann_json)
target_compile_options(corral_protocol PRIVATE $<$<CONFIG:Release>:-O2>)
