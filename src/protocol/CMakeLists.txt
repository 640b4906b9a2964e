find_package(Boost 1.74 REQUIRED CONFIG)
corral_folder(protocol USES base LIBRARIES Boost::headers)
target_compile_options(corral_protocol PRIVATE $<$<CONFIG:Release>:-O2>)
