# corral_embed(TARGET FUNCTION GLOB)
#
# Builds the files under profiles/ that match GLOB into TARGET, as
#   std::span<const corral::EmbeddedFile> FUNCTION();
# in the namespace of the folder that TARGET is built from.
function(corral_embed target function pattern)
  file(GLOB files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/profiles/${pattern})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  string(REGEX REPLACE "^corral_" "corral::" namespace ${target})
  string(REPLACE "::base" "" namespace ${namespace})
  set(entries "")
  foreach(path ${files})
    get_filename_component(name ${path} NAME_WLE)
    file(READ ${path} text)
    string(APPEND entries "    {\"${name}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  set(source ${PROJECT_BINARY_DIR}/generated/${function}.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include "base/embedded.h"
namespace @namespace@ {
std::span<const EmbeddedFile> @function@() {
  static constexpr EmbeddedFile kFiles[] = {
@entries@  };
  return kFiles;
}
}  // namespace @namespace@
]])
  target_sources(${target} PRIVATE ${source})
endfunction()
