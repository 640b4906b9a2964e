#include "base/numbers.h"

#include <unistd.h>

#include "base/error.h"

namespace corral {

std::string count_of(std::size_t count, std::string_view noun) {
  return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

std::uint64_t random_bits() {
  std::uint64_t bits = 0;
  check(getentropy(&bits, sizeof bits), "get random bytes");
  return bits;
}

}  // namespace corral
