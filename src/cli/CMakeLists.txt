corral_folder(cli USES verify EXCEPT main.cpp)

add_executable(corral main.cpp)
target_compile_definitions(corral PRIVATE CORRAL_VERSION="${PROJECT_VERSION}")
target_link_libraries(corral PRIVATE corral_cli erasing_delete)
set_target_properties(corral PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CORRAL_BIN_DIR})
install(TARGETS corral RUNTIME DESTINATION ${CORRAL_BIN_DIR})
