corral_folder(plan USES git policy)
corral_embed(corral_plan seatbelt_sections "seatbelt/*.sbpl")
