# corral with the macOS launcher, plan and probes, over a stand-in for Apple's calls. Its own
# definitions replace the weak ones of the Linux back end. It is never installed.

set(probes ${PROJECT_SOURCE_DIR}/src/verify/macos)
add_executable(corral_as_mac $<TARGET_OBJECTS:corral> $<TARGET_OBJECTS:corral_seatbelt>
               stand_in.cpp ${probes}/actions.cpp ${probes}/verify.cpp)
target_compile_options(corral_as_mac PRIVATE -O0 -U_FORTIFY_SOURCE)
target_link_libraries(corral_as_mac PRIVATE corral_cli corral_seatbelt)
set_target_properties(corral_as_mac PROPERTIES OUTPUT_NAME corral-as-mac
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/testing/${CORRAL_BIN_DIR})
