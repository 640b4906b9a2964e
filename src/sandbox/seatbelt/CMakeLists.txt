# The launcher for macOS. All but macos/ is plain POSIX, so that the tests can run it on Linux.
corral_folder(seatbelt USES sandbox)

if(CORRAL_PLATFORM STREQUAL "macos")
  target_link_libraries(corral_sandbox INTERFACE corral_seatbelt)
else()
  set_target_properties(corral_seatbelt PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
