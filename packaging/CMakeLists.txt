if(CORRAL_PLATFORM STREQUAL "linux")
  corral_embed(corral_host apparmor_templates ../packaging/apparmor/corral.in)
  # Only a portable build links it.
  add_library(corral_glibc STATIC EXCLUDE_FROM_ALL glibc/newer_functions.cpp)
  set_target_properties(corral_glibc PROPERTIES LINK_LIBRARIES "" INTERFACE_LINK_LIBRARIES "")

  # Made while installing, because `cmake --install --prefix` can change the program's path.
  install(CODE "
    set(prefix \"\${CMAKE_INSTALL_PREFIX}\")
    if(DEFINED ENV{CORRAL_PACKAGE_PREFIX})
      set(prefix \"\$ENV{CORRAL_PACKAGE_PREFIX}\")
    endif()
    get_filename_component(CORRAL_PROGRAM \"\${prefix}/${CORRAL_BIN_DIR}/corral\" ABSOLUTE)
    configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/apparmor/corral.in\"
                   \"${CMAKE_CURRENT_BINARY_DIR}/corral\" @ONLY)")
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/corral DESTINATION share/corral/apparmor)
endif()

include(Manual.cmake)
include(Packages.cmake)
