# The static library comes first because each shared one slows the launch.
find_library(YAML_CPP_LIBRARY NAMES libyaml-cpp.a yaml-cpp REQUIRED)
find_path(YAML_CPP_HEADERS yaml-cpp/parser.h REQUIRED)
find_package(Boost 1.74 REQUIRED CONFIG)

corral_folder(policy USES base LIBRARIES Boost::headers ${YAML_CPP_LIBRARY})
target_include_directories(corral_policy SYSTEM PRIVATE ${YAML_CPP_HEADERS})
corral_embed(corral_policy agent_profiles "agents/*.yaml")
corral_embed(corral_policy preset_profiles "presets/*.yaml")
corral_embed(corral_policy definition_files policy-definitions.json)
