find_package(Boost 1.74 REQUIRED CONFIG)
corral_folder(editor USES agent protocol LIBRARIES Boost::headers)
add_subdirectory(programs)
