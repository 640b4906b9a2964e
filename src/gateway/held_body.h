#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "gateway/stream.h"
#include "protocol/http.h"

namespace corral {

// The start of a message's body, or all of it, kept in memory so that it can be judged.
class HeldBody {
 public:
  // For all connections together.
  static constexpr std::size_t kMaxHeldBytes = 256 << 20;

  HeldBody(Stream& from, HttpReader& reader) : from_(from), reader_(reader) {}
  HeldBody(const HeldBody&) = delete;
  HeldBody& operator=(const HeldBody&) = delete;
  ~HeldBody() { drop(); }

  // Waits for more, unless it is whole. Throws HttpError once it holds over `limit` bytes.
  Task<> read_more(std::size_t limit);
  Task<> read_whole(std::size_t limit);
  Task<> discard_rest();

  [[nodiscard]] bool is_whole() const;
  [[nodiscard]] const std::string& content() const { return content_; }

  // What has been read, as it came. The reader is left to forward the rest.
  std::string release();

 private:
  void take_buffered();
  void drop();

  Stream& from_;
  HttpReader& reader_;
  std::string content_;
  std::string chunks_;  // the content in its framing, if it has any
  std::uint64_t sized_bytes_ = 0;
  std::size_t charged_ = 0;
  bool closed_ = false;
};

}  // namespace corral
