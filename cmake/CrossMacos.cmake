# For scripts/cross-macos, which passes this as CMAKE_PROJECT_INCLUDE. The header-only libraries are
# Debian's, but the rest of /usr/include is Linux's, so only links to those are on the path.

foreach(library boost fmt nlohmann toml++)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/borrowed)
  file(CREATE_LINK /usr/include/${library} ${PROJECT_BINARY_DIR}/borrowed/${library} SYMBOLIC)
endforeach()
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/borrowed)
list(APPEND CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES /usr/include)

file(GLOB linux_packages LIST_DIRECTORIES true /usr/lib/*-linux-gnu/cmake)
list(APPEND CMAKE_PREFIX_PATH ${CORRAL_MACOS_LIBRARIES} ${linux_packages} /usr/share/cmake)
set(TOML_HEADERS ${PROJECT_BINARY_DIR}/borrowed)
set(YAML_CPP_LIBRARY ${CORRAL_MACOS_LIBRARIES}/lib/libyaml-cpp.dylib)

# Without them zig would add a sanitizer and debug information.
add_compile_options(-O0 -g0 -fno-sanitize=undefined)
set(CMAKE_SKIP_RPATH ON)

# Debian's Boost is older than this C++ library, and does not know that std::result_of has gone.
cmake_language(DEFER CALL target_compile_definitions corral_gateway
               PRIVATE BOOST_ASIO_HAS_STD_INVOKE_RESULT)
cmake_language(DEFER CALL target_compile_definitions corral_protocol
               PRIVATE BOOST_ASIO_HAS_STD_INVOKE_RESULT)
# Nor that std::unary_function has.
cmake_language(DEFER CALL target_compile_definitions corral_agent PRIVATE BOOST_NO_CXX98_FUNCTION_BASE)

# zig has the header of Apple's iconv and not the library. conda-forge's has longer names.
cmake_language(DEFER CALL target_compile_definitions corral_policy
               PRIVATE iconv=libiconv iconv_open=libiconv_open iconv_close=libiconv_close)
