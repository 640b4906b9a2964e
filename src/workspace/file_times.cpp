#include "workspace/file_system.h"

namespace corral::workspace {
namespace {

std::uint64_t in_nanoseconds(const timespec& time) {
  return static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

std::uint64_t modified_time(const struct stat& status) {
  return in_nanoseconds(status.st_mtim);
}

std::uint64_t changed_time(const struct stat& status) {
  return in_nanoseconds(status.st_ctim);
}

}  // namespace corral::workspace
