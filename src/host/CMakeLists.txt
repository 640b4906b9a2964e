corral_folder(host USES agent git plan protocol record)
target_compile_definitions(corral_host PRIVATE CORRAL_LIBEXEC_DIR="${CORRAL_LIBEXEC_DIR}")
