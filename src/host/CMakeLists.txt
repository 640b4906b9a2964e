find_package(Boost 1.74 REQUIRED CONFIG)
corral_folder(host USES agent git plan protocol record LIBRARIES Boost::headers)
target_compile_definitions(corral_host PRIVATE CORRAL_LIBEXEC_DIR="${CORRAL_LIBEXEC_DIR}")
# Its library is slow to compile, and seldom needs to be.
set_source_files_properties(setup/xml_settings.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
