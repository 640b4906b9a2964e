corral_folder(plan USES policy)
corral_embed(corral_plan seatbelt_sections "seatbelt/*.sbpl")
