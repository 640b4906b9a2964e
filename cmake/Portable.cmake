# The build that scripts/release makes: every library but the system's own is linked in.
#   CORRAL_LIBRARIES  a prefix with the static libraries and their headers
#   CORRAL_GLIBC      on Linux, a root with the oldest glibc that the programs are to run on

list(PREPEND CMAKE_PREFIX_PATH ${CORRAL_LIBRARIES})
list(PREPEND CMAKE_FIND_LIBRARY_SUFFIXES .a)
set(OPENSSL_USE_STATIC_LIBS ON)
find_library(BROTLI_COMMON_LIBRARY brotlicommon REQUIRED)
string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " \"${BROTLI_COMMON_LIBRARY}\"")
install(DIRECTORY ${CORRAL_LIBRARIES}/licenses DESTINATION share/doc/corral)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

# This machine's header-only libraries serve for any processor.
list(APPEND CMAKE_PREFIX_PATH /usr/lib/${CMAKE_HOST_SYSTEM_PROCESSOR}-linux-gnu/cmake)
include_directories(SYSTEM ${CORRAL_LIBRARIES}/include
                    ${CORRAL_LIBRARIES}/include/${CMAKE_LIBRARY_ARCHITECTURE})

# The sources are compiled against Debian's headers, as its static libraries were. Only the link sees
# the old glibc, so it binds the old versions of symbols, and fails for one that is missing there.
set(glibc ${CORRAL_GLIBC}/usr/lib64)
add_link_options(--sysroot=${CORRAL_GLIBC} -B${glibc} -L${glibc} -pthread
                 -Wl,-rpath-link,${CORRAL_GLIBC}/lib64,-z,defs)
string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " -ldl -lrt -lutil")
# GCC's runtime comes last in a link, too late to ask for its function.
link_libraries(corral_glibc)
add_link_options(-Wl,--undefined=_dl_find_object,--wrap=fchmodat,--wrap=faccessat)
# An older loader would pass over a packed table without a word.
set(CORRAL_PACKS_RELOCATIONS OFF CACHE INTERNAL "")
