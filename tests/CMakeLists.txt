# These two run in the sanitized build. Any other builds them only by name.
add_subdirectory(unit EXCLUDE_FROM_ALL)
add_subdirectory(fuzz EXCLUDE_FROM_ALL)
add_library(sanitizer_options OBJECT EXCLUDE_FROM_ALL e2e/support/sanitizer_options.cpp)
if(CORRAL_SANITIZE)
  foreach(program corral corral-init corral-gateway corral-broker corral-worker)
    target_sources(${program} PRIVATE $<TARGET_OBJECTS:sanitizer_options>)
  endforeach()
  return()
endif()

add_subdirectory(${PROJECT_SOURCE_DIR}/bench ${PROJECT_BINARY_DIR}/bench)

# The distribution's Python, because that is the one with the distribution's pytest.
find_program(CORRAL_PYTHON python3 HINTS /usr/bin REQUIRED)
set(pytest ${CORRAL_PYTHON} -m pytest -q -n 3 --durations 10 ${CMAKE_CURRENT_SOURCE_DIR}/e2e)
add_test(NAME e2e COMMAND ${pytest} -m "not slow")
add_test(NAME e2e.slow COMMAND ${pytest} -m slow CONFIGURATIONS Slow)
set_tests_properties(e2e e2e.slow PROPERTIES
                     RUN_SERIAL ON ENVIRONMENT "CORRAL_BUILD=${PROJECT_BINARY_DIR}")
add_test(NAME e2e.sanitized COMMAND ${pytest} -m "not slow and not unsanitized" CONFIGURATIONS Slow)
set_tests_properties(e2e.sanitized PROPERTIES RUN_SERIAL ON ENVIRONMENT
                     "CORRAL_BUILD=${PROJECT_BINARY_DIR};CORRAL_SANITIZED=${PROJECT_BINARY_DIR}/sanitized")
add_subdirectory(switch)
add_subdirectory(as_mac)
