#pragma once

// To git, a denied or masked file of its work tree is just as its index has it, or else absent.
// That shows nothing which the command could not get from git's objects.

#include <sys/stat.h>

#include <string>
#include <string_view>
#include <vector>

namespace corral::help {

// Paths are from the top of the work tree, where git works.
bool has_denied_files();
bool is_denied(std::string_view path);            // or in a denied folder
bool holds_denied(int folder, const char* path);  // or is denied itself
bool is_denied_entry(int folder, const char* name);

// These give what lstat() and open() do.
int describe_denied(const char* path, struct stat* status);
int open_denied(const char* path, int flags, mode_t mode);

// git goes on as if it had, and is told that the file has stayed as it was.
void pretend_to_remove(const char* path);
void report_unchanged_files();

// What a program prints, on a descriptor at its start. -1 if it fails.
int output_of(const char* program, std::vector<std::string> words);

}  // namespace corral::help
