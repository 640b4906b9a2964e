#include "network/gateway/decoded_body.h"

#include "network/gateway/reactor.h"

namespace corral::network {

std::string DecodedBody::take() {
  if (used_ == input_.size()) {
    input_ = from_.take();
    used_ = 0;
  }
  std::string_view unread = std::string_view(input_).substr(used_);
  std::string piece = decompressor_->next(unread);
  used_ = input_.size() - unread.size();
  starved_ = piece.empty();
  if (starved_ && !unread.empty()) throw protocol::HttpError("its compressed body is damaged");
  if (is_whole() && !decompressor_->is_complete())
    throw protocol::HttpError("its compressed body is cut");
  return piece;
}

Task<> DecodedBody::await_more() {
  // A few bytes can hold gigabytes, and other connections must get their turn.
  if (!starved_) co_return co_await yield();
  co_await from_.await_more();
}

}  // namespace corral::network
