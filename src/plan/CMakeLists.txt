corral_folder(plan USES host)
corral_embed(corral_plan seatbelt_sections "seatbelt/*.sbpl")
