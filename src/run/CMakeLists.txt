corral_folder(run USES editor network terminal workspace LIBRARIES Threads::Threads)
