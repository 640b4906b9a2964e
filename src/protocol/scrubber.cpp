#include "protocol/scrubber.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace corral::protocol {

Scrubber::Scrubber(const std::vector<std::string>& secrets) {
  for (const std::string& secret : secrets) {
    if (secret.size() >= kShortestSecret) secrets_.push_back(secret);
  }
  std::ranges::sort(secrets_, std::greater(), &std::string::size);
}

std::string Scrubber::scrub(std::string text) const {
  char* const end = text.data() + text.size();
  for (const std::string& secret : secrets_) {
    char* at = text.data();
    while ((at = static_cast<char*>(memmem(at, end - at, secret.data(), secret.size()))) !=
           nullptr) {
      at = std::fill_n(at, secret.size(), '*');
    }
  }
  return text;
}

std::size_t Scrubber::possible_start(std::string_view text) const {
  std::size_t longest = 0;
  for (const std::string& secret : secrets_) {
    std::size_t size = std::min(text.size(), secret.size() - 1);
    while (size > longest && !secret.starts_with(text.substr(text.size() - size))) --size;
    longest = std::max(longest, size);
  }
  return longest;
}

std::string Scrubber::feed(std::string_view bytes) {
  std::string text = scrub(std::exchange(tail_, {}).append(bytes));
  const std::size_t kept = possible_start(text);
  const std::size_t held = kept < kShortestHeld ? 0 : std::min(kept, text.size() - tail_passed_);
  tail_ = text.substr(text.size() - kept);
  text.resize(text.size() - held);
  text.erase(0, std::exchange(tail_passed_, kept - held));
  return text;
}

std::string Scrubber::flush() {
  return std::exchange(tail_, {}).substr(std::exchange(tail_passed_, 0));
}

}  // namespace corral::protocol
