#pragma once

// Under --sudo. In a user namespace the kernel takes no folder that holds a mount as the layer of
// an overlay. So such a folder of /usr is split: its own files are copied, and each folder in it is
// a part with an overlay of its own.

#include <string>
#include <string_view>
#include <vector>

#include "host/facts.h"

namespace corral::host {

bool is_split(std::string_view folder, const std::vector<std::string>& mount_points);

// Whether a part is a mount that stays as it is, read-only, as WSL's drivers do.
bool is_fixed_part(std::string_view part, const std::vector<std::string>& mount_points);

// Adds each part to the system's folders.
void find_system_parts(HostFacts& host);

}  // namespace corral::host
