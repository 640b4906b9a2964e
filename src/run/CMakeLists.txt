corral_folder(run USES bridge editor worker LIBRARIES Threads::Threads)
