# Warnings, hardening and linking, the same for every target.

add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers -ffunction-sections -fdata-sections
                    -fstack-protector-strong)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
if(CMAKE_BUILD_TYPE MATCHES "Rel")
  add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
endif()
if(CORRAL_WERROR)
  add_compile_options(-Werror)
endif()

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  set(CORRAL_PLATFORM linux)
  add_link_options(-pie -Wl,--gc-sections,--as-needed,-z,relro,-z,now)
  # A packed relocation table is a few pages less to read at each launch.
  include(CheckLinkerFlag)
  check_linker_flag(CXX -Wl,--fatal-warnings,-z,pack-relative-relocs CORRAL_PACKS_RELOCATIONS)
  if(CORRAL_PACKS_RELOCATIONS)
    add_link_options(-Wl,-z,pack-relative-relocs)
  endif()
  # Loading libstdc++ costs a quarter of a launch, so it is linked in where the distribution allows.
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.a
                  OUTPUT_VARIABLE static_runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(IS_ABSOLUTE "${static_runtime}")
    add_link_options(-static-libstdc++ -static-libgcc)
  endif()
elseif(CMAKE_SYSTEM_NAME STREQUAL "Darwin")
  set(CORRAL_PLATFORM macos)
  add_compile_options(-include ${PROJECT_SOURCE_DIR}/src/base/macos/prelude.h)
  # mode_t and nfds_t are narrower here, and what goes into them fits.
  add_compile_options(-Wno-implicit-int-conversion -Wno-shorten-64-to-32)
  # libc++'s assertions. A compiler may have chosen a mode already.
  add_compile_options(-U_LIBCPP_HARDENING_MODE -D_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_FAST)
  add_link_options(-Wl,-dead_strip)
else()
  message(FATAL_ERROR "corral has no back end for ${CMAKE_SYSTEM_NAME}")
endif()

# The build tree has the layout of an install, so that corral finds its gateway in both.
set(CORRAL_BIN_DIR bin)
set(CORRAL_LIBEXEC_DIR libexec/corral)

find_package(Threads REQUIRED)
