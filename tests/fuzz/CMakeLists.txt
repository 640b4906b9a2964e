# One program holds every target. Any compiler can check the sources, as fuzz_targets.
file(GLOB targets CONFIGURE_DEPENDS targets/*.cpp)
file(GLOB parts CONFIGURE_DEPENDS targets/*/*.cpp)
add_library(fuzz_targets OBJECT main.cpp target.cpp ${targets} ${parts})
target_include_directories(fuzz_targets PUBLIC . ${PROJECT_BINARY_DIR}/views/cli)
target_link_libraries(fuzz_targets PUBLIC corral_gateway corral_run)

if(NOT CORRAL_SANITIZE)
  return()
endif()

# Only corral's own code should guide the fuzzer.
target_compile_options(fuzz_targets PRIVATE ${CORRAL_NO_COVERAGE})
# The rest of seatbelt/ needs a Mac to link, and the rest of cli/ would take long to compile.
set(parsers sandbox/seatbelt/denials.cpp cli/options.cpp cli/kubernetes/tasks.cpp
            cli/serve/wire.cpp)
list(TRANSFORM parsers PREPEND ${PROJECT_SOURCE_DIR}/src/)
add_executable(corral-fuzz ${parsers})
target_link_libraries(corral-fuzz PRIVATE fuzz_targets)
target_link_options(corral-fuzz PRIVATE -fsanitize=fuzzer)

foreach(source ${targets})
  get_filename_component(name ${source} NAME_WE)
  add_test(NAME fuzz.${name}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run $<TARGET_FILE:corral-fuzz> ${name} -seed=1 -runs=1000)
endforeach()
