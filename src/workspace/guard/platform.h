#pragma once

// What the guard needs that each platform does in its own way.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "workspace/guard/file_state.h"

namespace corral::workspace {

// Where an open folder lies now. Empty, with errno, if it has been removed or cannot be looked at.
std::string current_path_of(int folder);

// Swaps two entries in one step. False, with errno, where that cannot be done.
bool exchange_entries(int folder, const std::string& name, int other_folder,
                      const std::string& other_name);

// Makes whoever opens the file wait until this descriptor is closed. False while another has it
// open, or, if this one only reads, has it open to write.
bool keep_others_out(int file);

// Clears the flags with which a file's owner can keep it from being changed, moved or removed.
void clear_lock_flags(int folder, const std::string& name);

// Whether a git outside every sandbox is changing a work tree in one of the folders. A commit
// changes none itself, but its hooks may.
bool host_git_is_at_work(const std::vector<std::string>& folders, bool counts_commits = false);

// The time that each thread of a sandbox has run, from its /proc. Nothing if one is running now, or
// if it cannot be told.
using RunTimes = std::vector<std::pair<std::string, std::uint64_t>>;
std::optional<RunTimes> read_run_times(int sandbox_proc);

FileMoment boot_time();

}  // namespace corral::workspace
