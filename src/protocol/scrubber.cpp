#include "protocol/scrubber.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/bytes.h"

namespace corral {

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

bool WebSocketFrames::ends_frame(std::string_view bytes) {
  constexpr std::uint8_t kMasked = 0x80;
  constexpr std::uint64_t kTwoByteLength = 126;
  while (!bytes.empty()) {
    const std::size_t skipped = std::min<std::uint64_t>(payload_left_, bytes.size());
    payload_left_ -= skipped;
    bytes.remove_prefix(skipped);
    if (bytes.empty()) break;
    header_ += bytes.front();
    bytes.remove_prefix(1);

    ByteReader reader(header_);
    reader.take(1);  // flags and opcode
    const auto second = reader.number<std::uint8_t>();
    std::uint64_t length = second & ~kMasked;
    if (length >= kTwoByteLength)
      length = reader.number<std::uint64_t>(length == kTwoByteLength ? 2 : 8);
    if ((second & kMasked) != 0) reader.take(4);
    if (!reader.ok()) continue;
    header_.clear();
    payload_left_ = length;
  }
  return header_.empty() && payload_left_ == 0;
}

}  // namespace corral
