find_package(Boost 1.74 REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED)
find_path(TOML_HEADERS toml++/toml.h REQUIRED)
corral_folder(agent USES host LIBRARIES Boost::headers nlohmann_json::nlohmann_json ${YAML_CPP_LIBRARY})
target_include_directories(corral_agent SYSTEM PRIVATE ${TOML_HEADERS} ${YAML_CPP_HEADERS})
# Their libraries are slow to compile, and seldom need to be.
set_source_files_properties(settings_json.cpp settings_toml.cpp settings_yaml.cpp
                            setup/xml_settings.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
