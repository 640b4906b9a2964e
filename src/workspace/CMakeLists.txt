corral_folder(workspace USES confine record)
