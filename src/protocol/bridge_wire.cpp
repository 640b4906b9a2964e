#include "protocol/bridge_wire.h"

#include <fmt/format.h>

#include "base/bytes.h"

namespace corral::protocol {

std::string git_service(std::string_view command, std::string_view destination,
                        std::string_view port) {
  return fmt::format("{} at {}{}{}", command, destination, port.empty() ? "" : ":", port);
}

std::string encode(const BridgeRequest& request) {
  return ByteWriter().sized(ByteWriter().sized(request.service).raw(request.body).bytes()).bytes();
}

std::optional<BridgeRequest> decode_bridge_request(std::string_view after_length) {
  ByteReader reader(after_length);
  const std::string_view service = reader.sized();
  if (!reader.ok() || service.size() > kMaxBridgeServiceBytes) return std::nullopt;
  return BridgeRequest{std::string(service), std::string(reader.rest())};
}

std::string encode(BridgeFrame kind, std::string_view bytes) {
  return ByteWriter().number(static_cast<std::uint8_t>(kind)).sized(bytes).bytes();
}

std::string encode(const BridgeOrder& order) {
  return ByteWriter()
      .number(static_cast<std::uint8_t>(order.kind))
      .sized(order.service)
      .sized(order.text)
      .sized(order.host)
      .number(order.port)
      .number(static_cast<std::uint8_t>(order.speaks_version_2))
      .bytes();
}

std::optional<BridgeOrder> decode_bridge_order(std::string_view bytes) {
  ByteReader reader(bytes);
  BridgeOrder order;
  order.kind = static_cast<BridgeOrder::Kind>(reader.number<std::uint8_t>());
  order.service = reader.sized();
  order.text = reader.sized();
  order.host = reader.sized();
  order.port = reader.number<std::uint16_t>();
  order.speaks_version_2 = reader.number<std::uint8_t>() != 0;
  if (!reader.ok() || !reader.rest().empty() || order.kind > BridgeOrder::Kind::Refused) {
    return std::nullopt;
  }
  return order;
}

}  // namespace corral::protocol
