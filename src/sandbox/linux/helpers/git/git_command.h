#pragma once

// The command line of the git that has loaded this library, and asking another git.

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace corral::sandbox::help {

void note_git_arguments(std::span<char*> words);

bool is_git_command(std::initializer_list<std::string_view> names);
std::span<const std::string> git_arguments();  // those after the command's name

// What a program prints, on a descriptor at its start. -1 if it fails.
int output_of(const char* program, std::vector<std::string> words);

std::string read_to_end(int file);  // and closes it

// The first line that git prints, or empty text if it fails.
std::string ask_git(std::vector<std::string> words);

// Tells git's user, with no control character left in the path.
void say_of(std::string path, const char* text);

}  // namespace corral::sandbox::help
