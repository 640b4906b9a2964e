#pragma once

// To git, a denied or masked file of its work tree is just as its index has it, or else absent.
// That shows nothing which the command could not get from git's objects.

#include <sys/stat.h>

#include <string_view>

namespace corral::sandbox::help {

// Paths are from the top of the work tree, where git works.
bool has_denied_files();
bool is_denied(std::string_view path);            // or in a denied folder
bool holds_denied(int folder, const char* path);  // or is denied itself
bool is_denied_entry(int folder, const char* name);

// A tracked file is masked only for a secret that the user has not committed. The commands that
// show an edit, or that stop at one, must see that there is one.
bool shows_masked_edit(const char* path);

// Whether git would count a denied file, were it changed: one that it tracks, or also a new one.
bool may_hide_changes(bool with_untracked);

// These give what lstat() and open() do.
int describe_denied(const char* path, struct stat* status);
int open_denied(const char* path, int flags, mode_t mode);

// git goes on as if it had, and is told that the file has stayed as it was.
void pretend_to_remove(const char* path);
void report_unchanged_files();

}  // namespace corral::sandbox::help
