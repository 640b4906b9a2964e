#include "host/kernel_tables.h"

#include <cstdint>

#include "base/files.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/text.h"

namespace corral::host {
namespace {

constexpr std::size_t kMaxKernelTableBytes = 64 << 20;

// The kernel writes a space, tab, line feed or backslash as a backslash and three octal digits.
std::string without_octal_escapes(std::string_view field) {
  std::string text;
  for (std::size_t at = 0; at < field.size(); ++at) {
    const bool is_escape = field[at] == '\\' && at + 3 < field.size();
    const auto code =
        is_escape ? number_at_start<std::uint8_t>(field.substr(at + 1, 3), 8) : std::nullopt;
    text += code ? static_cast<char>(*code) : field[at];
    if (code) at += 3;
  }
  return text;
}

}  // namespace

std::vector<std::string> mount_points_in(std::string_view mountinfo) {
  constexpr std::size_t kPointField = 4;
  std::vector<std::string> points;
  for (const std::string_view line : split(mountinfo, '\n')) {
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() > kPointField) points.push_back(without_octal_escapes(fields[kPointField]));
  }
  return points;
}

std::vector<std::string> own_mount_points() {
  return mount_points_in(read_file("/proc/self/mountinfo", kMaxKernelTableBytes).value_or(""));
}

std::string cgroup_in(std::string_view listing) {
  for (const std::string_view line : split(listing, '\n')) {
    if (line.starts_with("0::/") && !is_within(line.substr(3), "/.."))
      return normalise(line.substr(3));
  }
  return "";
}

std::string own_cgroup() {
  return cgroup_in(read_file("/proc/self/cgroup", kMaxKernelTableBytes).value_or(""));
}

}  // namespace corral::host
