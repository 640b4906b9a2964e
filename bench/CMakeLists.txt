add_executable(socket_load socket_load.cpp)
target_link_libraries(socket_load PRIVATE corral_base Threads::Threads)
