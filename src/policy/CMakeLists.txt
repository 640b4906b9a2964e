corral_folder(policy USES base)
