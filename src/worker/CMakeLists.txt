corral_folder(worker USES network terminal workspace EXCEPT main.cpp)

add_executable(corral-worker main.cpp)
target_link_libraries(corral-worker PRIVATE corral_worker erasing_delete)
set_target_properties(corral-worker PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CORRAL_LIBEXEC_DIR})
install(TARGETS corral-worker DESTINATION ${CORRAL_LIBEXEC_DIR})
