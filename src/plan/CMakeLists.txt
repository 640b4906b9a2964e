corral_folder(plan USES policy)
