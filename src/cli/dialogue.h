#pragma once

#include <string_view>

namespace corral::cli {

// Writes to standard output. Throws if that fails.
void print_output(std::string_view text);

// Whether standard input and standard error are terminals.
bool can_ask_user();

enum class UserAnswer { Yes, No, Gone };

// Asks on the terminal. What was typed before the question is dropped, and only a yes is a Yes.
UserAnswer ask_user(std::string_view question);

}  // namespace corral::cli
