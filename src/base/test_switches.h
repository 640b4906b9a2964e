#pragma once

// The tests build a second corral, from the files that include this one compiled again with
// CORRAL_TEST_SWITCHES. A release has the empty versions, so nothing of the switches is in it.

#include <string>
#include <string_view>
#include <vector>

namespace corral {

#ifdef CORRAL_TEST_SWITCHES

// Whether a protection is left out, to show that its absence is noticed.
bool is_dropped(std::string_view protection);

// Notes the time for `bench/run stages`. A name is "PROCESS: STAGE", and marks that stage's end.
void end_stage(const char* name);

// The variables that set those two, for init.
std::vector<std::string> test_variables();

#else

inline namespace release {

[[gnu::always_inline]] inline bool is_dropped(std::string_view /*protection*/) {
  return false;
}

[[gnu::always_inline]] inline void end_stage(const char* /*name*/) {}

inline std::vector<std::string> test_variables() {
  return {};
}

}  // namespace release

#endif

}  // namespace corral
