#include "network/gateway/connection.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/report.h"
#include "base/tcp.h"
#include "network/gateway/supervisor.h"
#include "protocol/http.h"

namespace corral::network {
namespace {

constexpr std::chrono::seconds kLinger(2);
constexpr std::chrono::milliseconds kTimeToReadAnswer(500);
constexpr std::size_t kExcerptBytes = 256;

bool matches_pattern(std::string_view pattern, std::string_view host) {
  return pattern.starts_with("*.") ? host.ends_with(pattern.substr(1)) : host == pattern;
}

}  // namespace

std::string excerpt(std::string_view text) {
  return std::string(text.substr(0, kExcerptBytes));
}

Connection::Connection(protocol::wire::Carry first_order, std::vector<Fd>& sockets,
                       TlsInterceptor* tls, Events events)
    : order(std::move(first_order)), tls_(tls), events_(std::move(events)) {
  client.attach(std::move(sockets.at(0)));
  if (sockets.size() > 1) server.attach(std::move(sockets[1]));
}

// NOLINTNEXTLINE(bugprone-exception-escape): ending the gateway closes the network
Connection::~Connection() {
  // The tasks report their unfinished requests, which must come first.
  upload_ = {};
  download_ = {};
  result_.bytes_sent = server.bytes_written();
  result_.bytes_received = server.bytes_read();
  tell_supervisor(protocol::wire::Closed{order.id, result_});
}

void Connection::start_upload(Task<> task) {
  uploading_ = true;
  upload_ = run_upload(std::move(task));
  upload_.start();
}

void Connection::start_download(Task<> task) {
  downloading_ = true;
  download_ = run_download(std::move(task));
  download_.start();
}

Task<> Connection::run_upload(Task<> task) {
  try {
    co_await task;
  } catch (const Broken& broken) {
    // It may have answered first, as with 413, and the client should get that answer.
    server_stopped_reading_ = broken.stream == &server && broken.action == Broken::While::Writing;
    if (!server_stopped_reading_ || !downloading_) abort(broken);
  } catch (const std::exception& error) {
    abort(error);
  }
  uploading_ = false;
  events_.upload_done();
  if (!downloading_) end();
  if (!server_stopped_reading_ || ended_) co_return;
  try {
    co_await client.discard_rest();
  } catch (const Broken& broken) {
    abort(broken);
  }
}

Task<> Connection::run_download(Task<> task) {
  try {
    co_await task;
  } catch (const Broken& broken) {
    if (server_stopped_reading_ && broken.stream == &server) {
      // The reset would fail the client's next write, and it might then never read the answer.
      linger_ = Timer(kTimeToReadAnswer, [this, broken] { abort(broken); });
      co_return;
    }
    abort(broken);
  } catch (const std::exception& error) {
    abort(error);
  }
  downloading_ = false;
  if (!uploading_) end();
}

void Connection::abort(const std::exception& error) {
  if (const auto* refusal = dynamic_cast<const Refusal*>(&error)) {
    note(*refusal);
  } else if (dynamic_cast<const Broken*>(&error) == nullptr) {
    note({Refusal::Cause::Server, excerpt(error.what())});
  }
  // A peer must not take a stream that was cut short for a whole one.
  reset_on_close(client.socket().fd(), true);
  reset_on_close(server.socket().fd(), true);
  end();
}

void Connection::end() {
  if (!std::exchange(ended_, true)) events_.ended();
}

void Connection::end_soon() {
  linger_ = Timer(kLinger, [this] { end(); });
}

void Connection::note(const Refusal& refusal) {
  if (result_.reason.empty()) result_ = {refusal.cause == Refusal::Cause::Server, refusal.reason};
}

Task<> Connection::say_farewell(std::string bytes) {
  end_soon();
  co_await client.write(bytes);
  co_await client.end_writing();
  co_await client.discard_rest();
  end();
}

Timer Connection::deadline(std::chrono::seconds limit, Refusal::Cause cause, const char* what) {
  return {limit, [this, limit, cause, what] {
            abort(Refusal(cause, fmt::format("{} took over {} seconds", what, limit.count())));
          }};
}

Task<> Connection::route_to(protocol::HostPort target) {
  awaits_route_ = true;
  tell_supervisor(protocol::wire::Dial{order.id, target.host, target.port});
  while (awaits_route_) co_await delivered_.wait();
}

void Connection::deliver(protocol::wire::Carry new_order, std::vector<Fd>& sockets) {
  order = std::move(new_order);
  if (!sockets.empty()) server.attach(std::move(sockets[0]));
  awaits_route_ = false;
  delivered_.notify();
}

// An answer names only the connection, which may have many streams. So they ask one at a time.
Task<Connection::Reply> Connection::ask(protocol::wire::Request question) {
  while (awaited_reply_) co_await delivered_.wait();
  const auto reply = awaited_reply_ = std::make_shared<std::optional<Reply>>();
  tell_broker(question);
  while (!*reply) co_await delivered_.wait();
  co_return std::move(**reply);
}

void Connection::deliver(Reply reply) {
  if (awaited_reply_) *std::exchange(awaited_reply_, nullptr) = std::move(reply);
  delivered_.notify();
}

Task<protocol::wire::SecretValue> Connection::fetch_secret(std::string placeholder) {
  protocol::wire::Request question = protocol::wire::WantSecret{order.id, std::move(placeholder)};
  Reply reply = co_await ask(std::move(question));
  co_return std::get<protocol::wire::SecretValue>(std::move(reply));
}

Task<protocol::wire::OwnReply> Connection::ask_broker(protocol::wire::OwnRequest request) {
  protocol::wire::Request question = std::move(request);
  Reply reply = co_await ask(std::move(question));
  co_return std::get<protocol::wire::OwnReply>(std::move(reply));
}

void Connection::check_host(std::string_view what, const std::optional<std::string>& host) const {
  const auto refuse = [&](std::string_view fault) {
    throw Refusal(Refusal::Cause::Policy, fmt::format("its {} {}", what, fault));
  };
  if (!host) return refuse("is not a host name");
  if (order.job == protocol::wire::Carry::Job::CheckName && *host != order.host) {
    refuse(host->empty() ? "is missing" : fmt::format("is another host, {}", *host));
  }
  for (const std::string& pattern : order.denied_hosts) {
    if (matches_pattern(pattern, *host)) refuse(fmt::format("is {}, under network_deny", *host));
  }
}

std::string Connection::explanation_of(const Refusal& refusal) const {
  const bool failed = refusal.cause == Refusal::Cause::Server;
  std::vector<Fix> fixes;
  if (!refusal.fix.empty()) fixes.push_back({"the user can allow it with", refusal.fix});
  const Error error(
      fmt::format("the sandbox {} {}: {}", failed ? "could not reach" : "refused this request to",
                  protocol::HostPort{order.host, order.port}.text(), refusal.reason),
      std::move(fixes));
  return render(error);
}

std::string Connection::response_for(const Refusal& refusal, bool with_body) const {
  return protocol::own_response(refusal.http_status(), explanation_of(refusal), with_body);
}

TlsInterceptor& Connection::tls() const {
  if (tls_ == nullptr)
    throw Refusal(Refusal::Cause::Policy, "this run has no CA to intercept TLS with");
  return *tls_;
}

}  // namespace corral::network
