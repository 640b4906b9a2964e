#pragma once

// The three parties to a bridge: the stub in the sandbox, a confined worker that reads all that the
// stub sends, and the supervisor, which starts the real tool.
//
//   stub -> worker        a BridgeRequest after its length, and then the tool's input
//   worker -> stub        frames
//   worker -> supervisor  BridgeOrders, on a Channel

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace corral::protocol {

// The worker is corral-gateway with this word, and then the branches that a push may change.
inline constexpr std::string_view kBridgeWorker = "--bridge";
inline constexpr int kBridgeOrdersFd = 3;
inline constexpr int kBridgeClientFd = 0;

inline constexpr std::size_t kMaxBridgeRequestBytes = 4 << 20;
inline constexpr std::size_t kMaxBridgeServiceBytes = 2048;
inline constexpr std::size_t kBridgeLengthBytes = 4;

// A service's name is one of these, and for the last three what follows says which remote or
// server.
inline constexpr std::string_view kSignService = "sign";
inline constexpr std::string_view kLinkService = "open";
inline constexpr std::string_view kFetchService = "git-upload-pack ";
inline constexpr std::string_view kPushService = "git-receive-pack ";
inline constexpr std::string_view kMcpService = "mcp ";

inline constexpr std::string_view kGitVersion2 = "version=2";

// `command` is what git gives ssh to run. The port may be empty.
std::string git_service(std::string_view command, std::string_view destination,
                        std::string_view port);

struct BridgeRequest {
  std::string service;
  std::string body;  // what is to be signed, the link, or git's protocol version
};

std::string encode(const BridgeRequest& request);  // with its length
std::optional<BridgeRequest> decode_bridge_request(std::string_view after_length);

// A frame is one of these, a length and that many bytes. Status is the last, and has one byte.
enum class BridgeFrame : std::uint8_t { Output, Errors, Status };

std::string encode(BridgeFrame kind, std::string_view bytes);

struct BridgeOrder {
  enum class Kind : std::uint8_t {
    Start,    // the reply brings the tool's input and output, and its errors
    Status,   // of the first tool, once it has ended
    Open,     // `text` is the link
    Refused,  // only for the record
  };

  Kind kind = Kind::Start;
  std::string service;
  std::string text;
  std::string host;        // the link's
  std::uint16_t port = 0;  // on the loopback, to which the link leads or comes back
  bool speaks_version_2 = false;
};

std::string encode(const BridgeOrder& order);
std::optional<BridgeOrder> decode_bridge_order(std::string_view bytes);

// A reply is one of these and then text: the reason, or for Status the number.
inline constexpr char kBridgeGranted = '+';
inline constexpr char kBridgeRefused = '-';

}  // namespace corral::protocol
