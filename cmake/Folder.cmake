# corral_folder(NAME [USES folder...] [LIBRARIES library...] [EXCEPT file...])
#
# Makes the library corral_NAME from the sources under the current folder, less those of other
# platforms. Its include path holds only itself and what it USES, so a wrong include fails the build.
function(corral_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LIBRARIES;EXCEPT")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  foreach(platform linux macos)
    if(NOT platform STREQUAL CORRAL_PLATFORM)
      list(FILTER sources EXCLUDE REGEX "(^|/)${platform}/")
    endif()
  endforeach()
  if(arg_EXCEPT)
    list(REMOVE_ITEM sources ${arg_EXCEPT})
  endif()

  set(view ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/${name} SYMBOLIC)

  add_library(corral_${name} STATIC ${sources})
  target_include_directories(corral_${name} PUBLIC ${view})
  list(TRANSFORM arg_USES PREPEND corral_)
  target_link_libraries(corral_${name} PUBLIC ${arg_USES} PRIVATE ${arg_LIBRARIES})
endfunction()
