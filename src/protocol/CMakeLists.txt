corral_folder(protocol USES base)
