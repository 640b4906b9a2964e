find_package(fmt REQUIRED)
corral_folder(base LIBRARIES Threads::Threads)
# fmt is compiled in (fmt_library.cpp) because each shared library slows the launch.
get_target_property(fmt_headers fmt::fmt INTERFACE_INCLUDE_DIRECTORIES)
target_include_directories(corral_base SYSTEM PUBLIC ${fmt_headers})
# A launch calls these hundreds of times. And at -Os fmt's one ceil() is a call, which would load libm.
target_compile_options(corral_base PRIVATE $<$<CONFIG:Release>:-O2>)
# The tests' own build replaces this one object.
set_source_files_properties(layers.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
