#include "sandbox/watchdog/output_reserve.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <utility>

#include "base/error.h"
#include "plan/limits.h"
#include "sandbox/watchdog/reserve_watch.h"

namespace corral::sandbox {

void OutputReserve::admit(int file, std::size_t bytes) {
  constexpr std::uint64_t kBytesBetweenChecks = 512 << 10;
  unchecked_ += bytes;
  if (asked_ == 0U || unchecked_ < kBytesBetweenChecks) return;
  const std::uint64_t written = std::exchange(unchecked_, 0);
  struct stat status {};
  struct statvfs system {};
  if (fstat(file, &status) < 0 || !S_ISREG(status.st_mode) || fstatvfs(file, &system) < 0) return;
  const std::uint64_t free = std::uint64_t{system.f_bavail} * system.f_frsize;
  const Reserve reserve =
      Reserve::of_bytes(std::uint64_t{system.f_blocks} * system.f_frsize, asked_);
  if (!reserve.is_near(free)) return allowance_.reset();
  const std::uint64_t left = allowance_.value_or(reserve.allowance(free));
  if (written > left) {
    throw Error(
        fmt::format("the command's output was cut off at the disk reserve: it must leave {} "
                    "free on the disk of the file that it is redirected to",
                    plan::size_text(reserve.kept)),
        {{"to let it fill the disk", "--disk-reserve 0"}});
  }
  allowance_ = left - written;
}

}  // namespace corral::sandbox
