#pragma once

// A guarded file is a mount, or a link to the command's own copy. These make either pass for the
// plain file that it is outside.

#include <fcntl.h>
#include <sys/stat.h>

#include <span>
#include <string>

namespace corral::sandbox::help {

// Where the copy lies, if `path` is one of the guard's links. Otherwise empty.
std::string copy_behind_link(const char* path, int folder = AT_FDCWD);

// Tells the guard that it is the command which removes such a link, and not the user.
void note_removal_of_link(int folder, const char* path);

// Gives a copy that has not changed the identity that git's index has for the file.
void restore_identity(struct stat& status);

// Asks the guard. 0, or an errno.
int remove_cover(int folder, const char* path, bool is_folder);

// A rename over a covered file, which takes the content where it is. False if that cannot be done.
bool move_into_cover(int from_folder, const char* from, int to_folder, const char* to);

// Notes the words of an `rm` or a `find`, which removes a git folder's covered entries with the
// folder.
void note_rm_arguments(std::span<char*> words);
bool goes_with_git_folder(int folder, const char* path);

bool is_mount_point(int folder, const char* path);

}  // namespace corral::sandbox::help
