#pragma once

// What each platform finds out in its own way.

#include <optional>
#include <string>
#include <vector>

#include "plan/host_facts.h"

namespace corral {

Platform native_platform();

std::string own_program();
std::string own_program_as_invoked();  // may be relative, and lead through links

// A path in one lookup, if it holds no link and the platform has such a call.
std::optional<ResolvedPath> resolve_at_once(const std::string& path);

// A path that holds no link, with what exists of it in the letter case that it has on disk.
std::string spelling_on_disk(const std::string& path);

KernelFacts find_kernel_facts();

// For root: whether each of the paths, or the nearest folder that exists, can be id-mapped.
bool can_map_owners(const std::vector<std::string>& paths);

void find_basic_devices(std::vector<KnownPath>& known);
bool find_gpus(std::vector<KnownPath>& known);

// What a command that keeps root's id must be kept from.
void find_root_only(std::vector<KnownPath>& known);

}  // namespace corral
