# For scripts/cross-macos, which passes this as CMAKE_PROJECT_INCLUDE. The header-only libraries are
# those of CORRAL_NEWEST_LIBRARIES. The rest of that prefix is for Linux, so only links to those are
# on the path.

foreach(library boost fmt nlohmann toml++)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/borrowed)
  file(CREATE_LINK ${CORRAL_NEWEST_LIBRARIES}/include/${library}
       ${PROJECT_BINARY_DIR}/borrowed/${library} SYMBOLIC)
endforeach()
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/borrowed)
list(APPEND CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES ${CORRAL_NEWEST_LIBRARIES}/include)

list(APPEND CMAKE_PREFIX_PATH ${CORRAL_MACOS_LIBRARIES} ${CORRAL_NEWEST_LIBRARIES})
set(TOML_HEADERS ${PROJECT_BINARY_DIR}/borrowed)
set(YAML_CPP_LIBRARY ${CORRAL_MACOS_LIBRARIES}/lib/libyaml-cpp.dylib)

# Without them zig would add a sanitizer and debug information.
add_compile_options(-O0 -g0 -fno-sanitize=undefined)
set(CMAKE_SKIP_RPATH ON)
