#include "protocol/gateway_messages.h"

#include "base/codec.h"

namespace corral::protocol::wire {

std::string encode_order(const Order& order) {
  return encode_values(order);
}

std::string encode_request(const Request& request) {
  return encode_values(request);
}

std::optional<Order> decode_order(std::string_view bytes) {
  return decode_value<Order>(bytes);
}

std::optional<Request> decode_request(std::string_view bytes) {
  return decode_value<Request>(bytes);
}

}  // namespace corral::protocol::wire
