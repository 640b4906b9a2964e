// Linked into the sanitized programs, as init and the gateway get no environment.

#include <csignal>

// The leak check traces its own process, which corral's locks forbid.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __asan_default_options() {
  return "detect_leaks=0:use_sigaltstack=0";
}

// ASan asks at each throw whether there is a signal stack, and the gateway's filter forbids asking.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int sigaltstack(const stack_t* /*wanted*/, stack_t* current) noexcept {
  if (current != nullptr) *current = {.ss_flags = SS_DISABLE};
  return 0;
}
