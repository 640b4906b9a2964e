#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "network/gateway/stream.h"
#include "protocol/gateway_messages.h"
#include "protocol/host_name.h"

namespace corral::network {

// From its first byte, for a TLS hello or the head of a request.
inline constexpr std::chrono::seconds kClientTimeout(10);
// For a server's TLS handshake, or a proxy's answer.
inline constexpr std::chrono::seconds kServerTimeout(30);

// Why a connection or a request goes no further.
struct Refusal : std::exception {
  enum class Cause { Policy, Malformed, Server };

  Refusal(Cause why, std::string text, std::string flag = {})
      : cause(why), reason(std::move(text)), fix(std::move(flag)) {}

  [[nodiscard]] int http_status() const {
    return cause == Cause::Server ? 502 : cause == Cause::Policy ? 403 : 400;
  }

  Cause cause;
  std::string reason;
  std::string fix;
};

// Text from the sandbox, short enough for a reason.
std::string excerpt(std::string_view text);

// The two sockets of one connection, and the two tasks that serve it: the upload, which also opens
// it, and the download. It ends when both are done or either fails, and reports when destroyed.
class Connection {
 public:
  struct Events {
    Callback upload_done;
    Callback ended;  // must not destroy the connection at once
  };

  Connection(protocol::wire::Carry first_order, std::vector<Fd>& sockets, TlsInterceptor* tls,
             Events events);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  void start_upload(Task<> task);
  void start_download(Task<> task);
  [[nodiscard]] bool is_uploading() const { return uploading_ && !ended_; }
  // Whether bytes wait for a peer to take them.
  [[nodiscard]] bool is_backed_up() const {
    return !ended_ && (client.awaits_room() || server.awaits_room());
  }

  // Asks the supervisor, and takes its answer as the new order.
  Task<> route_to(protocol::HostPort target);
  Task<protocol::wire::SecretValue> fetch_secret(std::string placeholder);
  Task<protocol::wire::OwnReply> ask_broker(protocol::wire::OwnRequest request);
  void deliver(protocol::wire::Carry new_order, std::vector<Fd>& sockets);
  using Reply = std::variant<protocol::wire::SecretValue, protocol::wire::OwnReply>;
  void deliver(Reply reply);

  // Throws a Refusal unless a client on this connection may ask for that host.
  void check_host(std::string_view what, const std::optional<std::string>& host) const;

  // Ends the connection unless it is dropped in time.
  [[nodiscard]] Timer deadline(std::chrono::seconds limit, Refusal::Cause cause, const char* what);

  // Puts the refusal in the log.
  void note(const Refusal& refusal);
  // Sends these last bytes, and gives the client a moment to read them before the close.
  Task<> say_farewell(std::string bytes);
  void end_soon();
  // Resets both sides.
  void abort(const std::exception& error);

  [[nodiscard]] std::string explanation_of(const Refusal& refusal) const;
  [[nodiscard]] std::string response_for(const Refusal& refusal, bool with_body = true) const;
  [[nodiscard]] TlsInterceptor& tls() const;

  protocol::wire::Carry order;
  Stream client;
  Stream server;
  bool client_uses_proxy = false;  // its requests name their host in the request line

 private:
  Task<> run_upload(Task<> task);
  Task<> run_download(Task<> task);
  Task<Reply> ask(protocol::wire::Request question);
  void end();

  TlsInterceptor* tls_;
  Events events_;
  protocol::wire::Result result_;
  bool uploading_ = false;
  bool downloading_ = false;
  bool server_stopped_reading_ = false;
  bool awaits_route_ = false;
  bool ended_ = false;
  std::shared_ptr<std::optional<Reply>> awaited_reply_;  // it outlives an asker that is cancelled
  Signal delivered_;
  Timer linger_;
  Task<> upload_;
  Task<> download_;
};

}  // namespace corral::network
