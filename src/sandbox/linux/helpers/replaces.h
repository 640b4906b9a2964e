#pragma once

// Begins a function that takes the place of the C library's `name`. It has another name in C++, as
// the library's headers declare some of these inline or with variable arguments.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of a declaration
#define CORRAL_REPLACES(Result, name, parameters)                             \
  [[gnu::visibility("default")]] Result own_##name parameters __asm__(#name); \
  Result own_##name parameters
// NOLINTEND(bugprone-macro-parentheses)
