# The build that CORRAL_SANITIZE selects: ASan and UBSan, and the coverage that guides libFuzzer.

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "CORRAL_SANITIZE needs libFuzzer: add -DCMAKE_CXX_COMPILER=clang++")
endif()

set(ignored ${CMAKE_CURRENT_LIST_DIR}/sanitize.ignore)
add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
                    -fsanitize-ignorelist=${ignored} -fsanitize-coverage-ignorelist=${ignored})
# clang 14 cannot compile a coroutine with this check.
add_compile_options(-fno-sanitize=function)
set(CORRAL_NO_COVERAGE -fno-sanitize=fuzzer-no-link -Wno-unused-command-line-argument)
add_link_options(-fsanitize=address,undefined -fuse-ld=lld)
# Toolchain.cmake's trial would ask the usual linker.
set(CORRAL_PACKS_RELOCATIONS OFF CACHE INTERNAL "")
