find_package(CLI11 REQUIRED)

set(uses host)
foreach(folder record supervise verify)
  if(TARGET corral_${folder})
    list(APPEND uses ${folder})
  endif()
endforeach()
corral_folder(cli USES ${uses} LIBRARIES CLI11::CLI11 EXCEPT main.cpp)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/run.cpp)
  add_executable(corral main.cpp)
  target_compile_definitions(corral PRIVATE CORRAL_VERSION="${PROJECT_VERSION}")
  target_link_libraries(corral PRIVATE corral_cli)
  set_target_properties(corral PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CORRAL_BIN_DIR})
  install(TARGETS corral RUNTIME DESTINATION ${CORRAL_BIN_DIR})
endif()
