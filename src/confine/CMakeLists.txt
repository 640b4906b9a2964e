corral_folder(confine USES host protocol record EXCEPT linux/filters/generate.cpp linux/sudo/inside/main.cpp
              linux/sudo/inside/look_files.cpp linux/sudo/inside/look_ids.cpp
              linux/git_help/inside/calls.cpp linux/git_help/inside/covered.cpp
              linux/git_help/inside/denied.cpp linux/git_help/inside/launcher.cpp
              linux/git_help/inside/git_command.cpp linux/git_help/inside/stash.cpp
              linux/gvisor/helper/inside.cpp linux/gvisor/helper/main.cpp
              linux/gvisor/helper/old_stat.cpp linux/gvisor/helper/outside.cpp)

if(NOT CORRAL_PLATFORM STREQUAL "linux")
  return()
endif()

# The seccomp programs are made here, so that a launch neither loads nor runs libseccomp.
find_library(SECCOMP_LIBRARY seccomp REQUIRED)
add_executable(generate_filters linux/filters/generate.cpp)
target_include_directories(generate_filters PRIVATE ${PROJECT_BINARY_DIR}/include/confine)
target_link_libraries(generate_filters PRIVATE corral_base ${SECCOMP_LIBRARY})
set(filters ${PROJECT_BINARY_DIR}/generated/filters.cpp)
add_custom_command(OUTPUT ${filters} COMMAND generate_filters ${filters} DEPENDS generate_filters)
target_sources(corral_confine PRIVATE ${filters})
add_subdirectory(linux/sudo)
add_subdirectory(linux/git_help)
add_subdirectory(linux/gvisor)
