corral_folder(host USES git policy protocol)
target_compile_definitions(corral_host PRIVATE CORRAL_LIBEXEC_DIR="${CORRAL_LIBEXEC_DIR}")
