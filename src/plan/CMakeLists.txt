corral_folder(plan USES policy)
corral_embed(corral_plan seatbelt_sections "seatbelt/*.sbpl")
# Every launch waits for its loops over paths.
target_compile_options(corral_plan PRIVATE $<$<CONFIG:Release>:-O2>)
