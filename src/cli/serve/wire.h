#pragma once

// JSON-RPC on the standard streams, a message on each line. Bytes go as base64 in `data`, or once
// the client has asked for it, after the line, with their count in `bytes`. docs/sdk.md describes
// it.

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/event_loop.h"
#include "base/json.h"

namespace corral::cli {

// A refusal that has a code of the protocol's own.
class RpcError : public Error {
 public:
  enum Number : int {
    Parse = -32700,
    BadRequest = -32600,
    NoMethod = -32601,
    BadParams = -32602,
    Refused = -32000,
  };

  RpcError(Number number, std::string_view code, const std::string& reason,
           std::vector<Fix> fixes = {}, int error_number = 0)
      : Error(reason, std::move(fixes)), number_(number), code_(code), errno_(error_number) {}
  RpcError(std::string_view code, const std::string& reason) : RpcError(Refused, code, reason) {}

  static Json describe(const Error& error);

 private:
  Number number_;
  std::string_view code_;
  int errno_;
};

struct RpcRequest {
  Json id;  // null for a notification, which gets no answer
  std::string method;
  Json params;
  std::string_view data;  // only until the handler returns

  // These throw if the parameter is there and of another type.
  [[nodiscard]] std::optional<std::string> text(std::string_view name) const;
  [[nodiscard]] std::optional<std::uint64_t> number(std::string_view name,
                                                    std::uint64_t most = UINT64_MAX) const;
  [[nodiscard]] bool flag(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> texts(std::string_view name) const;
  // And if it is not there.
  [[nodiscard]] std::string needed_text(std::string_view name) const;

  [[nodiscard]] RpcError bad(std::string_view name, std::string_view wanted) const;
};

class RpcWire {
 public:
  static constexpr std::size_t kMaxLineBytes = 16 << 20;
  static constexpr std::size_t kMaxDataBytes = 8 << 20;

  struct Handlers {
    std::function<void(const RpcRequest&)> request;  // what it throws is the answer
    std::function<void()> has_room;
    std::function<void()> closed;
  };

  RpcWire(EventLoop& loop, Handlers handlers);

  void answer(const Json& id, Json result);
  void refuse(const Json& id, const Error& error);
  void notify(std::string_view method, Json params, std::string_view data = {});

  void use_raw_bytes(bool is_wanted) { sends_raw_bytes_ = is_wanted; }

  // While the client is behind, no command's output should be read.
  [[nodiscard]] bool has_room() const;

  // Waits until the client has taken everything, or has gone.
  void flush();

 private:
  void listen();
  void read_more();
  bool take_message();
  void dispatch(const Json& message, std::string_view raw);
  void send(const Json& message, std::string_view raw = {});
  void write_more();
  void close();

  EventLoop& loop_;
  Handlers handlers_;
  std::vector<char> input_;
  std::size_t input_start_ = 0;
  std::size_t input_end_ = 0;
  std::size_t searched_ = 0;     // so much of the line is known to hold no line end
  std::optional<Json> pending_;  // a message whose bytes have not all come
  std::uint64_t awaited_ = 0;
  std::uint64_t bytes_to_skip_ = 0;
  bool skips_line_ = false;
  std::string output_;
  std::size_t output_start_ = 0;
  EventLoop::Wait readable_;
  EventLoop::Wait writable_;
  EventLoop::Wait closing_;
  bool sends_raw_bytes_ = false;
  bool is_closed_ = false;
  bool is_broken_ = false;
};

}  // namespace corral::cli
