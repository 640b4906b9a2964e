find_package(Boost 1.74 REQUIRED CONFIG)
corral_folder(protocol USES base LIBRARIES Boost::headers)
