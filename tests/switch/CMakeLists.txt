# corral and its init with switches that leave out protections and time stages. They are never
# installed. The linker takes these objects first, and so leaves out the release's own.
add_library(switches OBJECT drop_locks.cpp time_stages.cpp)
target_compile_definitions(switches PUBLIC CORRAL_TEST_SWITCHES)
target_link_libraries(switches PUBLIC corral_base)

function(switched_program name folder)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "FOLDERS")
  set(target ${name}_testing)
  get_target_property(place ${name} SOURCE_DIR)
  get_target_property(main ${name} SOURCES)
  add_executable(${target} ${place}/${main})
  target_compile_definitions(${target} PRIVATE $<TARGET_PROPERTY:${name},COMPILE_DEFINITIONS>)
  get_target_property(libraries ${name} LINK_LIBRARIES)
  target_link_libraries(${target} PRIVATE switches ${libraries})
  foreach(used ${arg_FOLDERS})
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:switched_${used}>)
  endforeach()
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/testing/${folder})
endfunction()

get_property(folders GLOBAL PROPERTY CORRAL_SWITCHED_FOLDERS)
foreach(folder ${folders})
  get_target_property(sources corral_${folder} CORRAL_SWITCHED_SOURCES)
  add_library(switched_${folder} OBJECT ${sources})
  target_link_libraries(switched_${folder} PRIVATE corral_${folder} switches)
  target_compile_options(switched_${folder} PRIVATE
                         $<TARGET_PROPERTY:corral_${folder},COMPILE_OPTIONS>)
  target_compile_definitions(switched_${folder} PRIVATE
                             $<TARGET_PROPERTY:corral_${folder},COMPILE_DEFINITIONS>)
endforeach()

switched_program(corral ${CORRAL_BIN_DIR} FOLDERS ${folders})
switched_program(corral-init ${CORRAL_LIBEXEC_DIR} FOLDERS sandbox)

set(helpers ${PROJECT_BINARY_DIR}/testing/${CORRAL_LIBEXEC_DIR})
file(REMOVE_RECURSE ${PROJECT_BINARY_DIR}/testing/libexec)
file(MAKE_DIRECTORY ${helpers})
foreach(name acp editor engine image gateway broker worker git git.so gvisor gvisor.so sudo sudo.so)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/${CORRAL_LIBEXEC_DIR}/corral-${name}
       ${helpers}/corral-${name} SYMBOLIC)
endforeach()
