#pragma once

// What staging needs that each platform does in its own way.

#include <sys/stat.h>

#include <chrono>
#include <cstdint>
#include <string>

namespace corral::workspace {

// In nanoseconds.
std::uint64_t modified_time(const struct stat& status);
std::uint64_t changed_time(const struct stat& status);

// When the open file was made, in nanoseconds. 0 where the file system does not record it.
std::uint64_t birth_time(int file);

// Makes the new file `name` with the content and the holes of `source`, as a clone where the file
// system has them. Its mode is for the caller to set.
void clone_file(int source, int folder, const std::string& name);

// Access lists and the user's extended attributes, as far as the second file can take them.
void copy_attributes(int from, int to);

// The command's copy of a file lies in another folder, so its changes raise no event in the one
// that shows it. This raises one there, for a regular file or for a link of corral's.
void tell_folders_watchers(const std::string& path);

// A watcher such as chokidar takes an event that comes sooner after the last one for a repeat.
inline constexpr std::chrono::milliseconds kTimeBetweenEvents{60};

// Puts all that was written to this folder's file system on the disk.
void sync_file_system(int folder);

// An overlay's marks in its upper folder. Where there are no overlays, there are no marks.
bool is_whiteout(int folder, const std::string& name);
bool is_opaque(int folder);
void make_opaque(int folder);
void make_whiteout(int folder, const std::string& name);

}  // namespace corral::workspace
