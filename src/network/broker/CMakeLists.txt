find_package(OpenSSL 3 REQUIRED)
corral_folder(broker USES network LIBRARIES OpenSSL::SSL EXCEPT main.cpp)

add_executable(corral-broker main.cpp)
target_link_libraries(corral-broker PRIVATE corral_broker)
set_target_properties(corral-broker PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CORRAL_LIBEXEC_DIR})
install(TARGETS corral-broker DESTINATION ${CORRAL_LIBEXEC_DIR})
