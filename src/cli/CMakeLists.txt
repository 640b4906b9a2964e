corral_folder(cli USES host record supervise verify EXCEPT main.cpp)

add_executable(corral main.cpp)
target_compile_definitions(corral PRIVATE CORRAL_VERSION="${PROJECT_VERSION}")
target_link_libraries(corral PRIVATE corral_cli)
set_target_properties(corral PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CORRAL_BIN_DIR})
install(TARGETS corral RUNTIME DESTINATION ${CORRAL_BIN_DIR})

# The functions of a launch lie together, so that its three processes map fewer pages.
if(CORRAL_PLATFORM STREQUAL "linux" AND CMAKE_BUILD_TYPE STREQUAL "Release")
  set(order ${PROJECT_SOURCE_DIR}/cmake/launch_order.ld)
  check_linker_flag(CXX -Wl,-T,${order} CORRAL_ORDERS_FUNCTIONS)
  if(CORRAL_ORDERS_FUNCTIONS)
    target_link_options(corral_cli INTERFACE -Wl,-T,${order})
    set_property(TARGET corral_cli APPEND PROPERTY INTERFACE_LINK_DEPENDS ${order})
  endif()
endif()
