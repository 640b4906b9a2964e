corral_folder(supervise USES protocol workspace LIBRARIES Threads::Threads)
