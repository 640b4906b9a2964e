corral_folder(record USES plan LIBRARIES Threads::Threads)
