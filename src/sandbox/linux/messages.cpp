#include "sandbox/linux/messages.h"

#include <cstring>
#include <optional>
#include <type_traits>

#include "base/bytes.h"
#include "base/fd.h"
#include "base/shortage.h"

namespace corral::sandbox {
namespace {

constexpr std::size_t kMaxFailureText = 8192;

// Both ends are of the same build, so a plain value travels as its bytes.
template <typename Value>
std::string encode_message(InitMessage::Kind kind, const Value& value) {
  static_assert(std::is_trivially_copyable_v<Value>);
  return static_cast<char>(kind) + std::string(reinterpret_cast<const char*>(&value), sizeof value);
}

template <typename Value>
Value decode_body(const std::string& body) {
  if (body.size() != sizeof(Value)) throw Error("a message from init has the wrong size");
  Value value{};
  std::memcpy(&value, body.data(), sizeof value);
  return value;
}

[[noreturn]] void rethrow_failure(std::string_view body) {
  ByteReader reader(body);
  const auto code = static_cast<int>(reader.number<std::uint32_t>());
  const std::string text(reader.sized());
  if (code != 0) throw SystemError(text, code);
  std::vector<Fix> fixes;
  while (!reader.rest().empty()) {
    const std::string label(reader.sized());
    fixes.push_back({label, std::string(reader.sized())});
  }
  throw Error(text, std::move(fixes));
}

std::optional<Channel::Message> receive_unless_closed(const Channel& channel) {
  Channel::Message message;
  const Channel::Status status = channel.receive(message);
  if (status == Channel::Status::Done) return message;
  if (status != Channel::Status::Closed) {
    throw_errno(errno == EMFILE ? "take over the sandbox's descriptors"
                                : "read a message to or from init");
  }
  return std::nullopt;
}

}  // namespace

int InitMessage::number() const {
  return decode_body<int>(body);
}

Outcome InitMessage::outcome() const {
  return decode_body<Outcome>(body);
}

CurrentUse InitMessage::use() const {
  return decode_body<CurrentUse>(body);
}

// A peer that is gone is noticed by the next receive. One that is there would wait for ever.
void send_message(const Channel& channel, InitMessage::Kind kind, int number,
                  std::span<const int> fds) {
  // Under the filter, sendmsg may wait for the supervisor, which would be waiting for this.
  const std::string message = encode_message(kind, number);
  const bool is_sent = fds.empty() ? write_all(channel.fd(), message)
                                   : channel.send(message, fds) == Channel::Status::Done;
  if (!is_sent && errno != EPIPE && errno != ECONNRESET)
    throw_errno("send a message to or from init");
}

void send_message(const Channel& channel, InitMessage::Kind kind, const Fd& if_any) {
  const int number = if_any.get();
  send_message(channel, kind, 0, {&number, if_any ? 1U : 0U});
}

void send_outcome(const Channel& channel, const Outcome& outcome) {
  if (!write_all(channel.fd(), encode_message(InitMessage::Kind::Ended, outcome)))
    throw_if_shortage("report how the command ended");
}

void send_use(const Channel& channel, const CurrentUse& use) {
  write_insistently(channel.fd(), encode_message(InitMessage::Kind::Use, use));
}

void send_failure(const Channel& channel, const std::exception& failure) {
  const auto* system = dynamic_cast<const SystemError*>(&failure);
  ByteWriter writer;
  writer.number(static_cast<std::uint8_t>(InitMessage::Kind::Failed))
      .number(static_cast<std::uint32_t>(system != nullptr ? system->code() : 0))
      .sized(std::string(system != nullptr ? system->action() : failure.what())
                 .substr(0, kMaxFailureText));
  if (const auto* error = dynamic_cast<const Error*>(&failure)) {
    for (const Fix& fix : error->fixes()) writer.sized(fix.label).sized(fix.action);
  }
  write_all(channel.fd(), writer.bytes());
}

InitMessage receive_message(const Channel& channel) {
  auto received = receive_unless_closed(channel);
  if (!received) throw PeerGone();
  InitMessage message{static_cast<InitMessage::Kind>(received->bytes.front()),
                      received->bytes.substr(1), std::move(received->fds)};
  if (message.kind == InitMessage::Kind::Failed) rethrow_failure(message.body);
  return message;
}

void expect_silence(const Channel& channel) {
  if (const auto message = receive_unless_closed(channel)) {
    rethrow_failure(message->bytes.substr(1));
  }
}

InitMessage expect_message(const Channel& channel, InitMessage::Kind kind) {
  InitMessage message = receive_message(channel);
  if (message.kind != kind) throw Error("the sandbox's set-up went out of order");
  return message;
}

}  // namespace corral::sandbox
