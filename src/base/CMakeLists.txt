find_package(fmt REQUIRED)
corral_folder(base LIBRARIES Threads::Threads)
# fmt is compiled in (fmt_library.cpp) because each shared library slows the launch.
get_target_property(fmt_headers fmt::fmt INTERFACE_INCLUDE_DIRECTORIES)
target_include_directories(corral_base SYSTEM PUBLIC ${fmt_headers})
# The tests' own build replaces this one object.
set_source_files_properties(layers.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
corral_embed(corral_base embedded_lists *.list)
