#include "network/gateway/held_body.h"

#include <fmt/format.h>

#include <algorithm>

namespace corral::network {
namespace {

std::size_t& bytes_held_by_all() {
  static std::size_t total = 0;
  return total;
}

}  // namespace

Task<> HeldBody::read_more(std::size_t limit) {
  const std::size_t before = content_.size();
  while (!is_whole()) {
    content_ += from_.take();
    if (content_.size() != before || is_whole()) break;
    co_await from_.await_more();
  }
  bytes_held_by_all() -= std::exchange(charged_, content_.size() + from_.bytes_kept());
  bytes_held_by_all() += charged_;
  if (std::max(content_.size(), from_.bytes_kept()) > limit) {
    throw protocol::HttpError(
        fmt::format("over {} KB of its body would have to be read", limit / 1024));
  }
  if (bytes_held_by_all() > kMaxHeldBytes)
    throw protocol::HttpError("too many bodies are being read at once");
}

Task<> HeldBody::read_whole(std::size_t limit) {
  while (!is_whole()) co_await read_more(limit);
}

std::string HeldBody::release() {
  bytes_held_by_all() -= std::exchange(charged_, 0);
  return std::exchange(content_, {});
}

Task<> discard_rest(BodyReader& body) {
  for (body.take(); !body.is_whole(); body.take()) co_await body.await_more();
}

}  // namespace corral::network
