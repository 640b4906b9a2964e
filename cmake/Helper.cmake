# Programs and libraries that corral starts or preloads inside a Linux sandbox.

function(corral_helper name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE corral_sandbox)
  set_target_properties(${name} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CORRAL_LIBEXEC_DIR})
  install(TARGETS ${name} DESTINATION ${CORRAL_LIBEXEC_DIR})
endfunction()

# Makes HELPER.so.
function(corral_preload helper)
  set(name ${helper}-preload)
  add_library(${name} MODULE ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
  # It is loaded into other programs, so it must show them nothing of its C++ library.
  target_link_options(${name} PRIVATE -Wl,--exclude-libs,ALL)
  get_target_property(options ${name} LINK_OPTIONS)
  list(REMOVE_ITEM options -pie)
  set_target_properties(${name} PROPERTIES LINK_OPTIONS "${options}" PREFIX "" OUTPUT_NAME ${helper}
                        CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CORRAL_LIBEXEC_DIR})
  add_dependencies(${helper} ${name})
  install(TARGETS ${name} DESTINATION ${CORRAL_LIBEXEC_DIR})
endfunction()
