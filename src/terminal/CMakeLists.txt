corral_folder(terminal USES sandbox LIBRARIES Threads::Threads)
