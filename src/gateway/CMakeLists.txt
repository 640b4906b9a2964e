find_package(Boost 1.74 REQUIRED CONFIG)
find_package(OpenSSL 3 REQUIRED)
set(libraries Boost::headers OpenSSL::SSL Threads::Threads)
if(CORRAL_PLATFORM STREQUAL "linux")
  find_library(SECCOMP_LIBRARY seccomp REQUIRED)
  list(APPEND libraries ${SECCOMP_LIBRARY})
endif()
corral_folder(gateway USES protocol policy LIBRARIES ${libraries} EXCEPT main.cpp)

add_executable(corral-gateway main.cpp)
target_link_libraries(corral-gateway PRIVATE corral_gateway)
set_target_properties(corral-gateway PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CORRAL_LIBEXEC_DIR})
install(TARGETS corral-gateway DESTINATION ${CORRAL_LIBEXEC_DIR})
