corral_folder(supervise USES protocol confine record LIBRARIES Threads::Threads)
