corral_folder(host USES plan protocol record)
target_compile_definitions(corral_host PRIVATE CORRAL_LIBEXEC_DIR="${CORRAL_LIBEXEC_DIR}")
corral_embed(corral_host embedded_lists *.list)
