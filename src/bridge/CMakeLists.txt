corral_folder(bridge USES network terminal LIBRARIES Threads::Threads)
