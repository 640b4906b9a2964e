#pragma once

#include <string>

namespace corral::host {

// Whether a file in this folder, or in the nearest one that exists, also opens by a name in other
// letter case that the kernel takes for another file. A mount on the one name then does not cover
// the other. Windows drives in WSL are so, and so are some shared folders of virtual machines.
bool has_case_aliases(std::string folder);

}  // namespace corral::host
