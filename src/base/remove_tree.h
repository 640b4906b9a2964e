#pragma once

#include <string>

namespace corral {

// Removes an entry of `folder` with all that is under it, if it exists. The tree may be hostile: it
// follows no link, enters no mount, unlocks folders, and needs three descriptors at any depth.
void remove_tree(int folder, const std::string& name);

}  // namespace corral
