#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace corral::sandbox {

// Keeps the disk's reserve where corral does the writing: for output that is redirected to a file.
class OutputReserve {
 public:
  // `asked` is the policy's `disk_reserve`.
  explicit OutputReserve(std::optional<std::uint64_t> asked) : asked_(asked) {}

  // Before each write. Throws if the command has had its share of that disk.
  void admit(int file, std::size_t bytes);

 private:
  std::optional<std::uint64_t> asked_;
  std::uint64_t unchecked_ = 0;
  std::optional<std::uint64_t> allowance_;  // what is left of it, while the reserve is near
};

}  // namespace corral::sandbox
