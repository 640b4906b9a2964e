#include "host/sudo_facts.h"

#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

namespace corral {

SudoFacts find_sudo_facts(bool is_on) {
  constexpr std::size_t kMaxTableBytes = 64 << 20;
  if (!is_on) return {.host_has_program = access("/usr/bin/sudo", F_OK) == 0};
  SudoFacts facts;
  const std::string table = read_file("/proc/self/mounts", kMaxTableBytes).value_or("");
  for (const std::string_view line : split(table, '\n')) {
    const std::vector<std::string_view> fields = split(line.substr(line.find(' ') + 1), ' ');
    if (!fields.empty()) facts.mount_points.emplace_back(fields.front());
  }
  return facts;
}

}  // namespace corral
