#include "host/sudo_facts.h"

#include <unistd.h>

#include "host/kernel_tables.h"

namespace corral::host {

SudoFacts find_sudo_facts(bool is_on) {
  if (!is_on) return {.host_has_program = access("/usr/bin/sudo", F_OK) == 0};
  return {.mount_points = own_mount_points()};
}

}  // namespace corral::host
