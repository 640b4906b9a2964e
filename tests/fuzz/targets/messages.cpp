// What reaches the supervisor from its other processes, and them from it.

#include "run/control/messages.h"

#include <sys/socket.h>

#include <array>

#include "base/bytes.h"
#include "base/frames.h"
#include "protocol/bridge_checks.h"
#include "protocol/bridge_wire.h"
#include "protocol/gateway_messages.h"
#include "sandbox/linux/messages.h"
#include "sandbox/seatbelt/denials.h"
#include "target.h"

namespace corral::fuzz {
namespace {

template <typename Message>
bool check_wire(std::string_view bytes, std::optional<Message> (*decode)(std::string_view),
                std::string (*encode)(const Message&)) {
  const std::optional<Message> message = decode(bytes);
  if (!message) return false;
  const std::string written = encode(*message);
  expect(written.size() == bytes.size() && encode(decode(written).value()) == written,
         "a message survives being written");
  expect(!decode(written + '\0') && !decode(written.substr(0, written.size() - 1) + "\0\0"s),
         "only a message of the exact size is taken");
  return true;
}

bool check_gateway_request(std::string_view bytes) {
  return check_wire(bytes, protocol::wire::decode_request, protocol::wire::encode_request);
}

bool check_gateway_order(std::string_view bytes) {
  return check_wire(bytes, protocol::wire::decode_order, protocol::wire::encode_order);
}

bool check_control_request(std::string_view bytes) {
  run::ControlRequest request;
  if (!accepts([&] { request = run::decode_request(bytes); })) return false;
  const std::string written = run::encode_request(request);
  expect(run::encode_request(run::decode_request(written)) == written,
         "a request survives being written");
  return true;
}

bool check_control_reply(std::string_view bytes) {
  std::vector<run::WaitingHost> waiting;
  if (!accepts([&] { waiting = run::decode_reply(bytes); })) return false;
  const std::string written = run::encode_reply(waiting);
  expect(run::encode_reply(run::decode_reply(written)) == written,
         "a reply survives being written");
  expect(run::decode_status(run::encode_reply(run::decode_status(bytes))).is_detached ==
             run::decode_status(bytes).is_detached,
         "a status survives being written");
  return true;
}

bool check_init_message(std::string_view bytes) {
  const auto [init, supervisor] = Channel::make_pair();
  if (init.send(bytes) != Channel::Status::Done || bytes.empty()) return false;
  sandbox::InitMessage message;
  if (!accepts([&, &link = supervisor] { message = sandbox::receive_message(link); })) return false;
  expect(message.kind != sandbox::InitMessage::Kind::Failed, "a failure is thrown");
  expect(message.body == bytes.substr(1), "the body is as sent");
  expect(
      accepts([&] { static_cast<void>(message.number()); }) == (message.body.size() == sizeof(int)),
      "a number has its exact size");
  accepts([&] { static_cast<void>(message.outcome()); });
  accepts([&] { static_cast<void>(message.use()); });
  return true;
}

bool check_frames(std::string_view bytes) {
  std::array<int, 2> ends{};
  check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
  const Fd reader(ends[0]);
  write_all(Fd(ends[1]).get(), bytes.substr(0, Channel::kMaxBytes));
  ByteWriter framed;
  for (Channel::Message message; receive_frame(reader.get(), message) == Channel::Status::Done;) {
    expect(!message.bytes.empty() && message.fds.empty(), "a message has only what was sent");
    framed.sized(message.bytes, kFrameHeadBytes);
  }
  expect(bytes.starts_with(framed.bytes()), "the messages are those that were sent");
  return !framed.bytes().empty();
}

bool check_seatbelt_denial(std::string_view line) {
  const std::optional<sandbox::Denial> denial = sandbox::read_denial(line, "TAG");
  expect(!denial || !contains(denial->operation, " "), "the operation is one word");
  return denial.has_value();
}

bool check_bridge_order(std::string_view bytes) {
  const auto order = protocol::decode_bridge_order(bytes);
  expect(!order || protocol::encode(*order).size() == bytes.size(), "an order has its exact size");
  return order.has_value();
}

bool check_bridge_request(std::string_view bytes) {
  const auto request = protocol::decode_bridge_request(bytes);
  if (!request) return false;
  const std::string& body = request->body;
  const auto link = protocol::read_web_link(body);
  expect(!link || (body.starts_with("http") && !contains(link->host, "@")), "a link is the web's");
  const bool is_signable = protocol::describe_signable(body).has_value();
  expect(!is_signable || body.starts_with("tree ") || body.starts_with("object "),
         "only what begins as a commit or a tag is signed");
  return link || is_signable;
}

Target messages_target() {
  protocol::wire::Carry carry{.id = 1, .host = "a.test", .port = 443, .denied_hosts = {"b.test"}};
  carry.request_rules = {{{"GET"}, {"/a/**"}, "rule"}};
  carry.repository = {{.path = "a/b", .branches = {"x"}}};
  const std::string failure =
      ByteWriter()
          .number(static_cast<std::uint8_t>(sandbox::InitMessage::Kind::Failed))
          .number(0U)
          .sized("reason")
          .bytes();
  return {
      {{'r',
        check_gateway_request,
        {protocol::wire::encode_request(protocol::wire::Dial{1, "a.test", 443}),
         protocol::wire::encode_request(protocol::wire::RequestEnded{1, "GET", "/", "rule"})}},
       {'o',
        check_gateway_order,
        {protocol::wire::encode_order(carry),
         protocol::wire::encode_order(protocol::wire::SecretValue{1, "a", 2, {"b"}})}},
       {'c',
        check_control_request,
        {run::encode_request(run::ControlRequest{run::ControlRequest::Kind::Allow, "a.test:22"})}},
       {'y',
        check_control_reply,
        {run::encode_reply(std::vector<run::WaitingHost>{{"a.test", 5}}),
         run::encode_reply(run::RunStatus{true, sandbox::CurrentUse{}})}},
       {'i', check_init_message, {"\2\7\0\0\0"s}},
       {'b', check_bridge_order, {protocol::encode(protocol::BridgeOrder{.service = "sign"})}},
       {'q',
        check_bridge_request,
        {"\0\0\0\4openhttps://a.test/?redirect_uri=http://localhost:80/"s,
         "\0\0\0\4signtree "s + std::string(40, 'a') + "\nauthor <a> 0\ncommitter <a> 0\n\na"}},
       {'f', check_frames, {"\0\0\0\2ab\0\0\0\1c"s}},
       {'d',
        check_seatbelt_denial,
        {R"({"eventMessage":"Sandbox: a(1) deny(1) file-read-data /b\nTAG"})"}}},
      {failure, R"("error":"a",)", R"("fixes":[{"label":"a","action":"b"}],)", "\xff\xff\xff\xff",
       "18446744073709551615", "com.apple.trustd", "\\u001b"}};
}

const bool kHasMessages = add_target("messages", messages_target);

}  // namespace
}  // namespace corral::fuzz
