corral_folder(verify USES run)
