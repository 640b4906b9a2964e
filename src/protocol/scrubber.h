#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace corral::protocol {

// Overwrites secrets in a stream with as many asterisks, so no length changes.
class Scrubber {
 public:
  // A shorter secret would match ordinary text.
  static constexpr std::size_t kShortestSecret = 8;
  // What might be the start of a secret is held back from this length on. Holding less would stall
  // streams that merely end in its first letter.
  static constexpr std::size_t kShortestHeld = 4;

  explicit Scrubber(const std::vector<std::string>& secrets);

  [[nodiscard]] bool empty() const { return secrets_.empty(); }

  // Returns what can be passed on now.
  std::string feed(std::string_view bytes);
  std::string flush();

  // For text that is complete in itself.
  [[nodiscard]] std::string scrub(std::string text) const;

 private:
  [[nodiscard]] std::size_t possible_start(std::string_view text) const;

  std::vector<std::string> secrets_;  // longest first
  std::string tail_;
  std::size_t tail_passed_ = 0;
};

}  // namespace corral::protocol
