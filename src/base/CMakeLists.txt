find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
corral_folder(base LIBRARIES nlohmann_json::nlohmann_json Threads::Threads
              EXCEPT ${CORRAL_PLATFORM}/erasing_delete.cpp)
# fmt is compiled in (fmt_library.cpp) because each shared library slows the launch.
get_target_property(fmt_headers fmt::fmt INTERFACE_INCLUDE_DIRECTORIES)
target_include_directories(corral_base SYSTEM PUBLIC ${fmt_headers})
# Its library is slow to compile, and the helpers inside do without it.
set_source_files_properties(json.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
corral_embed(corral_base embedded_lists *.list)

# For the programs that name it. The sanitizers have an allocator of their own.
if(CORRAL_SANITIZE)
  add_library(erasing_delete INTERFACE)
else()
  add_library(erasing_delete OBJECT ${CORRAL_PLATFORM}/erasing_delete.cpp)
endif()
