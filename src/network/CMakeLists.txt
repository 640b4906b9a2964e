# The supervisor's half. The gateway and the broker are programs of their own.
corral_folder(network USES agent sandbox LIBRARIES Threads::Threads)
add_subdirectory(broker)
add_subdirectory(gateway)
