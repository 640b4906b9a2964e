corral_folder(run USES editor worker LIBRARIES Threads::Threads)
