corral_folder(verify USES supervise)
