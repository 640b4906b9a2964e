corral_folder(git USES base)
