# The man page, the completions, the schema and the docs.

corral_embed(corral_cli example_lists examples.list)
corral_embed(corral_cli pod_scripts ../packaging/container/start)

install(FILES container/seccomp.json container/apparmor DESTINATION share/corral/container)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/examples DESTINATION share/doc/corral
        PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION share/doc/corral)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/doc/corral RENAME copyright)

# The program writes them itself, so a build that cannot run it leaves that to its user.
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  return()
endif()

set(kinds man bash zsh fish schema)
set(paths man/man1/corral.1 bash-completion/completions/corral zsh/site-functions/_corral
          fish/vendor_completions.d/corral.fish corral/policy.schema.json)
foreach(kind path IN ZIP_LISTS kinds paths)
  set(file ${PROJECT_BINARY_DIR}/share/${path})
  get_filename_component(folder share/${path} DIRECTORY)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  add_custom_command(OUTPUT ${file} COMMAND corral --generate ${kind} > ${file} DEPENDS corral)
  install(FILES ${file} DESTINATION ${folder})
  list(APPEND manual_files ${file})
endforeach()
add_custom_target(corral_manual ALL DEPENDS ${manual_files})
