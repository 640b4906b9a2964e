corral_folder(host USES plan protocol record)
target_compile_definitions(corral_host PRIVATE CORRAL_LIBEXEC_DIR="${CORRAL_LIBEXEC_DIR}")
corral_embed(corral_host embedded_lists *.list)
# Every launch waits for its loops over paths.
target_compile_options(corral_host PRIVATE $<$<CONFIG:Release>:-O2>)
