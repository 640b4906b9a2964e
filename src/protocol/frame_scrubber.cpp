#include "protocol/frame_scrubber.h"

#include <algorithm>
#include <utility>

#include "base/bytes.h"

namespace corral::protocol {

void FrameScrubber::add_to_front(char byte) {
  constexpr std::uint8_t kFinal = 0x80;
  constexpr std::uint8_t kControl = 0x08;
  constexpr std::uint8_t kMasked = 0x80;
  constexpr std::uint64_t kTwoByteLength = 126;
  ByteReader reader(front_ += byte);
  const auto first = reader.number<std::uint8_t>();
  const auto second = reader.number<std::uint8_t>();
  std::uint64_t length = second & ~kMasked;
  const bool is_control = (first & kControl) != 0 && length < kTwoByteLength;
  if (length >= kTwoByteLength) {
    length = reader.number<std::uint64_t>(length == kTwoByteLength ? 2 : 8);
  }
  if ((second & kMasked) != 0) reader.take(4);
  const std::string_view own_payload = reader.take(is_control ? length : 0);
  if (!reader.ok()) return;

  std::string front = front_.substr(0, front_.size() - own_payload.size());
  front += scrubber_.scrub(std::string(own_payload));
  front_.clear();
  to_read_ = is_control ? 0 : length;
  ends_message_ = !is_control && (first & kFinal) != 0;
  waiting_.push_back({std::move(front), to_read_});
}

std::string FrameScrubber::release() {
  std::string bytes;
  std::size_t used = 0;
  for (; !waiting_.empty(); waiting_.pop_front()) {
    Frame& frame = waiting_.front();
    const std::size_t size = std::min<std::uint64_t>(frame.to_pass_on, scrubbed_.size() - used);
    bytes.append(std::exchange(frame.front, {})).append(scrubbed_, used, size);
    used += size;
    if ((frame.to_pass_on -= size) > 0) break;
  }
  scrubbed_.erase(0, used).shrink_to_fit();
  return bytes;
}

std::string FrameScrubber::feed(std::string_view bytes) {
  std::string passed;
  while (!bytes.empty()) {
    if (to_read_ == 0) {
      add_to_front(bytes.front());
      bytes.remove_prefix(1);
    } else {
      const std::size_t size = std::min<std::uint64_t>(to_read_, bytes.size());
      scrubbed_ += scrubber_.feed(bytes.substr(0, size));
      bytes.remove_prefix(size);
      to_read_ -= size;
    }
    if (!front_.empty()) continue;
    if ((to_read_ == 0 && ends_message_) || waiting_.size() > kMaxWaitingFrames) {
      scrubbed_ += scrubber_.flush();
    }
    passed += release();
  }
  return passed;
}

}  // namespace corral::protocol
