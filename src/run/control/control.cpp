#include "run/control/control.h"

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include "base/open_files.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/presets.h"
#include "run/control/socket.h"

namespace corral::run {
namespace {

constexpr std::chrono::seconds kFlushDelay{1};
constexpr std::chrono::milliseconds kAdmitAgainAfter{200};

bool has_hung_up(const Channel& peer) {
  pollfd state{peer.fd(), POLLIN, 0};
  return poll(&state, 1, 0) > 0 && (state.revents & POLLHUP) != 0;
}

std::vector<policy::NetworkRule> rules_named_by(std::string_view text) {
  constexpr std::string_view kPreset = "preset:";
  const policy::Origin origin{policy::Origin::Layer::Flag, "corral allow"};
  if (!lowercase(text).starts_with(kPreset)) return {policy::parse_network_rule(text, origin)};
  return policy::preset_rules(lowercase(text.substr(kPreset.size())), origin);
}

// Straight after a failed call. This short reply may get through where the other did not.
void tell_of_failure(const Channel& client) {
  client.send(encode_reply(SystemError("serve the request", errno)));
}

}  // namespace

Control::Control(const host::Locations& locations, record::RunRecord& record,
                 network::Network& network, EventLoop& loop, bool ask)
    : record_(record),
      network_(network),
      loop_(loop),
      ask_(ask),
      socket_path_(join_path(locations.project_state, record.stored().socket_name())),
      listener_(listen_for_control(record.stored())),
      questions_(loop, kPatience) {
  await_clients();
  record_.on_backlog([this] { flushing_ = loop_.after(kFlushDelay, [this] { record_.flush(); }); });
}

Control::~Control() {
  record_.on_backlog(nullptr);
  unlink(socket_path_.c_str());
}

network::Network::Ask Control::asker() {
  return [this](const std::string& host, std::uint16_t port, Questions::Answer answer) {
    if (!ask_) {
      answer(false);
    } else if (questions_.ask(host, port, std::move(answer))) {
      announce_question();
    }
  };
}

// Once for all that wait together, so that the sandbox cannot flood the terminal through corral.
// The sandbox can print the same words, so they name no command that would allow anything.
void Control::announce_question() {
  const std::vector<WaitingHost> waiting = questions_.waiting();
  if (waiting.size() != 1) return;
  notices_.say(
      Error(fmt::format("{} waits {} s for your answer", waiting[0].rule, kPatience.count()),
            {{"answer in another terminal", "corral allow " + record_.id()}}));
}

void Control::await_clients() {
  admitting_ = loop_.on_readable(listener_.get(), [this] { admit(); });
}

void Control::admit() {
  std::optional<Channel> channel = accept_control(listener_.get());
  if (!channel) {
    // Out of descriptors, most likely. The listener stays readable, so the loop would spin.
    admitting_ = loop_.after(kAdmitAgainAfter, [this] { await_clients(); });
    return;
  }
  if (clients_.size() == kMaxClients) clients_.pop_front();
  const auto client = clients_.insert(clients_.end(), {std::move(*channel)});
  client->request = loop_.on_readable(client->channel.fd(), [this, client] { serve(client); });
}

void Control::serve(std::list<Client>::iterator client) {
  Channel::Message message;
  const Channel::Status status = client->channel.receive(message);
  if (status == Channel::Status::WouldBlock) return;
  if (status == Channel::Status::Failed) tell_of_failure(client->channel);
  // A user who gave up on a suspended run was told that it failed, so it must not happen later.
  if (status == Channel::Status::Done && !has_hung_up(client->channel)) {
    const Channel::Message reply = reply_to(client->channel, message);
    if (client->channel.send(reply.bytes, numbers_of(reply.fds)) == Channel::Status::Failed)
      tell_of_failure(client->channel);
  }
  clients_.erase(client);
}

Channel::Message Control::reply_to(const Channel& peer, const Channel::Message& message) {
  try {
    if (!is_from_the_user(peer, message)) {
      throw Error(
          "a run listens only to the user who started it, outside any sandbox or container "
          "that it was not started in");
    }
    const ControlRequest request = decode_request(message.bytes);
    if (request.kind >= ControlRequest::Kind::Status) return on_session_request_(request);
    if (request.kind != ControlRequest::Kind::Waiting) decide(request);
    return {encode_reply(questions_.waiting())};
  } catch (const Error& error) {
    return {encode_reply(error)};
  }
}

void Control::decide(const ControlRequest& request) {
  const bool allowed = request.kind == ControlRequest::Kind::Allow;
  if (!allowed && !ask_) throw Error("this run asks nothing: it was started without --ask");
  // A preset counts if any of its hosts can be allowed, as it would at launch.
  std::optional<Error> refusal;
  bool has_effect = false;
  for (policy::NetworkRule& rule : rules_named_by(request.rule)) {
    rule.allow_private |= request.allow_private;
    try {
      if (allowed) network_.allow(rule);
    } catch (const Error& error) {
      refusal = error;
      continue;
    }
    has_effect = true;
    record_.add({.kind = record::Event::Kind::Rule,
                 .allowed = allowed,
                 .rule = rule.preset.empty() ? rule.text() : plan::describe(rule),
                 .reason = rule.allow_private ? "private addresses too" : ""});
    questions_.settle(rule, allowed);
  }
  if (refusal && !has_effect) throw Error(*refusal);
}

}  // namespace corral::run
