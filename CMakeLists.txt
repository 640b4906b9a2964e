cmake_minimum_required(VERSION 3.22)
project(corral VERSION 0.2.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# Most of the code runs once or not at all, so it is built small and quickly, but where noted.
set(CMAKE_CXX_FLAGS_RELEASE "-Os")

# The standard headers cost more to compile than most of our files, so files share them.
option(CMAKE_UNITY_BUILD "Compile several sources of a folder as one unit" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 24 CACHE STRING "The most sources in one unit")
# In a shared unit GCC takes each source for a header.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

option(CORRAL_WERROR "Treat compiler warnings as errors" OFF)
option(CORRAL_TESTS "Build the tests" OFF)
option(CORRAL_SANITIZE "Build under ASan and UBSan, with the fuzzers" OFF)
option(CORRAL_PORTABLE "Link the libraries in, as scripts/release does" OFF)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
if(CORRAL_SANITIZE)
  include(Sanitize)
endif()
if(CORRAL_PORTABLE)
  include(Portable)
endif()
include(Toolchain)
include(Folder)
include(Embed)

# In the order of the flow of data: a folder may include only those that it names in USES.
foreach(folder base protocol git policy host agent plan record sandbox network workspace terminal
               bridge editor worker run verify cli)
  add_subdirectory(src/${folder})
endforeach()

# Every launch waits for these. And at -Os the one ceil() in base's fmt is a call, which loads libm.
foreach(folder base git policy host agent plan record sandbox)
  target_compile_options(corral_${folder} PRIVATE $<$<CONFIG:Release>:-O2>)
endforeach()

add_subdirectory(packaging)

if(CORRAL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
