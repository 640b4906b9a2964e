corral_folder(run USES network terminal workspace LIBRARIES Threads::Threads)
