# corral-editor stands between an editor and the sandbox. corral-acp runs inside.
add_executable(corral-editor editor_main.cpp)
target_link_libraries(corral-editor PRIVATE corral_editor corral_gateway)
add_executable(corral-acp acp_main.cpp)
target_link_libraries(corral-acp PRIVATE corral_editor corral_sandbox)
set_target_properties(corral-editor corral-acp PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CORRAL_LIBEXEC_DIR})
install(TARGETS corral-editor corral-acp DESTINATION ${CORRAL_LIBEXEC_DIR})
