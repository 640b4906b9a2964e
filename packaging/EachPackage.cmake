# Read by cpack once for each kind of package.

# The AppArmor profile must name the installed program, not the one in cpack's staging folder.
if(CPACK_GENERATOR STREQUAL "DEB")
  set(ENV{CORRAL_PACKAGE_PREFIX} /usr)
  # Debian's zsh does not look in /usr/share/zsh/site-functions.
  set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian/Layout.cmake)
elseif(CPACK_GENERATOR STREQUAL "RPM")
  set(ENV{CORRAL_PACKAGE_PREFIX} /usr)
else()
  set(ENV{CORRAL_PACKAGE_PREFIX} /usr/local)
endif()
