# corral with switches that leave out layers and time stages. It is never installed.
add_executable(corral_testing ${PROJECT_SOURCE_DIR}/src/cli/main.cpp drop_layers.cpp
               time_stages.cpp)
target_compile_definitions(corral_testing PRIVATE CORRAL_VERSION="${PROJECT_VERSION}")
target_link_libraries(corral_testing PRIVATE corral_cli)
set_target_properties(corral_testing PROPERTIES OUTPUT_NAME corral
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/testing/${CORRAL_BIN_DIR})
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/testing)
file(CREATE_LINK ../libexec ${PROJECT_BINARY_DIR}/testing/libexec SYMBOLIC)
