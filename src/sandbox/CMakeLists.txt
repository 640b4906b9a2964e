corral_folder(sandbox USES record EXCEPT linux/command/filters/generate.cpp linux/init/main.cpp)
add_subdirectory(seatbelt)

if(NOT CORRAL_PLATFORM STREQUAL "linux")
  return()
endif()

# The seccomp programs are made here, so that a launch neither loads nor runs libseccomp.
find_library(SECCOMP_LIBRARY seccomp REQUIRED)
add_executable(generate_filters linux/command/filters/generate.cpp)
target_include_directories(generate_filters PRIVATE ${PROJECT_BINARY_DIR}/views/sandbox)
target_link_libraries(generate_filters PRIVATE corral_base ${SECCOMP_LIBRARY})
set(filters ${PROJECT_BINARY_DIR}/generated/filters.cpp)
add_custom_command(OUTPUT ${filters} COMMAND generate_filters ${filters} DEPENDS generate_filters)
target_sources(corral_sandbox PRIVATE ${filters})

include(Helper)
corral_helper(corral-init linux/init/main.cpp)
add_subdirectory(linux/helpers/git)
add_subdirectory(linux/helpers/gvisor)
add_subdirectory(linux/helpers/sudo)
add_subdirectory(linux/helpers/engine)
add_subdirectory(linux/helpers/image)
