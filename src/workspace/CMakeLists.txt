corral_folder(workspace USES agent sandbox)
corral_embed(corral_workspace git_script seatbelt/git.sh)
# The scan reads every byte of a project, and an agent's launch waits for it.
set_source_files_properties(scan/file_roles.cpp scan/memory.cpp scan/scan.cpp PROPERTIES
                            COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
