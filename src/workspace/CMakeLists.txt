corral_folder(workspace USES confine record)
# The scan reads every byte of a project.
set_source_files_properties(scan/scan.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
