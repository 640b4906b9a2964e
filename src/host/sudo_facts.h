#pragma once

#include "plan/sudo.h"

namespace corral {

SudoFacts find_sudo_facts(bool is_on);

}  // namespace corral
