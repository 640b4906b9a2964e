#pragma once

#include <cstddef>
#include <string>

#include "network/gateway/body_reader.h"

namespace corral::network {

// The start of a message's body, or all of it, kept in memory so that it can be judged.
class HeldBody {
 public:
  // For all connections together.
  static constexpr std::size_t kMaxHeldBytes = 256 << 20;

  explicit HeldBody(BodyReader& from) : from_(from) {}
  HeldBody(const HeldBody&) = delete;
  HeldBody& operator=(const HeldBody&) = delete;
  ~HeldBody() { release(); }

  // Waits for more, unless it is whole. Throws HttpError once it holds over `limit` bytes.
  Task<> read_more(std::size_t limit);
  Task<> read_whole(std::size_t limit);

  [[nodiscard]] bool is_whole() const { return from_.is_whole(); }
  [[nodiscard]] const std::string& content() const { return content_; }

  // What has been read. The rest is still to be taken from the reader.
  std::string release();

 private:
  BodyReader& from_;
  std::string content_;
  std::size_t charged_ = 0;
};

Task<> discard_rest(BodyReader& body);

}  // namespace corral::network
