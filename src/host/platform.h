#pragma once

// What each platform finds out in its own way.

#include <string>
#include <vector>

#include "host/facts.h"

namespace corral::host {

Platform native_platform();

std::string own_program();
std::string own_program_as_invoked();  // may be relative, and lead through links

KernelFacts find_kernel_facts();

// For root: whether each of the paths, or the nearest folder that exists, can be id-mapped.
bool can_map_owners(const std::vector<std::string>& paths);

void find_basic_devices(std::vector<KnownPath>& known);
bool find_gpus(std::vector<KnownPath>& known);

// What a command that keeps root's id must be kept from.
void find_root_only(std::vector<KnownPath>& known);

}  // namespace corral::host
