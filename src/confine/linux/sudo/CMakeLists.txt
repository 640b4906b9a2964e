# The two helpers that --sudo copies into the sandbox.
add_executable(corral-sudo inside/main.cpp)
target_link_libraries(corral-sudo PRIVATE corral_confine)

add_library(corral-sudo-look MODULE inside/look_files.cpp inside/look_ids.cpp)
target_include_directories(corral-sudo-look PRIVATE ${PROJECT_BINARY_DIR}/include/confine
                                                    ${PROJECT_BINARY_DIR}/include/plan)
target_link_libraries(corral-sudo-look PRIVATE ${CMAKE_DL_LIBS})
# It is loaded into other programs, so it must show them nothing of its C++ library.
target_link_options(corral-sudo-look PRIVATE -Wl,--exclude-libs,ALL)
get_target_property(options corral-sudo-look LINK_OPTIONS)
list(REMOVE_ITEM options -pie)
set(libexec ${PROJECT_BINARY_DIR}/${CORRAL_LIBEXEC_DIR})
set_target_properties(corral-sudo-look PROPERTIES LINK_OPTIONS "${options}" PREFIX ""
                      OUTPUT_NAME corral-sudo CXX_VISIBILITY_PRESET hidden
                      VISIBILITY_INLINES_HIDDEN ON LIBRARY_OUTPUT_DIRECTORY ${libexec})
set_target_properties(corral-sudo PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${libexec})
install(TARGETS corral-sudo corral-sudo-look DESTINATION ${CORRAL_LIBEXEC_DIR})
