# These two run in the sanitized build. Any other builds them only by name.
add_subdirectory(unit EXCLUDE_FROM_ALL)
add_subdirectory(fuzz EXCLUDE_FROM_ALL)
if(CORRAL_SANITIZE)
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
add_subdirectory(switch)
add_subdirectory(as_mac)
