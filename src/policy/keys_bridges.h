#pragma once

#include "policy/key.h"

namespace corral::policy {

KeyReader read_mcp;
WideningFinder find_desktop_widenings;

}  // namespace corral::policy
