corral_folder(agent USES plan protocol record)
