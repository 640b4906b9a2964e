#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace corral::cli {

// Writes to standard output. Throws if that fails.
void print_output(std::string_view text);

// Whether standard input and standard error are terminals.
bool can_ask_user();

// Whether the environment lets a terminal have colours.
bool is_colour_welcome();

// Asks on the terminal, and gives the answer in lower case. What was typed before is dropped.
std::optional<std::string> ask_for_line(std::string_view question);

enum class UserAnswer { Yes, No, Gone };

// Asks on the terminal. What was typed before the question is dropped, and only a yes is a Yes.
UserAnswer ask_user(std::string_view question);

}  // namespace corral::cli
