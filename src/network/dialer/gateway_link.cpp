#include "network/dialer/gateway_link.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <csignal>

#include "base/error.h"
#include "base/open_files.h"
#include "base/shortage.h"
#include "network/system_calls.h"

namespace corral::network {
namespace {

constexpr int kAuthorityTimeoutMs = 30'000;
constexpr int kRequestsPerTurn = 64;
constexpr std::size_t kMaxQueuedOrders = 16384;

std::optional<protocol::wire::Request> read_request(const Channel::Message& message) {
  return message.fds.empty() ? protocol::wire::decode_request(message.bytes) : std::nullopt;
}

std::string cause_of_end(int status) {
  if (status == 0) return {};
  return WIFSIGNALED(status) ? fmt::format("signal {} ended it", WTERMSIG(status))
                             : fmt::format("it exited with status {}", WEXITSTATUS(status));
}

}  // namespace

GatewayLink::GatewayLink(std::string program, EventLoop& loop, Handlers handlers)
    : program_(std::move(program)), loop_(loop), handlers_(std::move(handlers)) {}

StartedGateway::StartedGateway(const std::string& program, bool will_intercept) {
  auto [ours, theirs] = Channel::make_pair();
  HelperProgram gateway{.words = {program}, .own_session = true};
  if (will_intercept) gateway.words.emplace_back(protocol::kWillIntercept);
  gateway.descriptors.assign(protocol::kGatewayChannelFd, -1);
  gateway.descriptors.push_back(theirs.fd());
  process_ = start_helper(gateway);
  channel_ = std::move(ours);
}

StartedGateway::~StartedGateway() {
  if (process_ != 0) end_helper(process_);
}

void GatewayLink::start() {
  StartedGateway gateway(program_, false);
  take_over(gateway);
}

void GatewayLink::take_over(StartedGateway& gateway) {
  process_ = std::exchange(gateway.process_, 0);
  channel_ = std::move(gateway.channel_);
  set_nonblocking(channel_.fd(), true);
  readable_ = loop_.on_readable(channel_.fd(), [this] { receive(); });
  state_ = State::Running;
}

void GatewayLink::order_authority(std::vector<std::string> hosts) {
  if (!started()) start();
  if (!send(protocol::wire::MakeAuthority{std::move(hosts)})) {
    throw Error("the hosts that secrets and HTTP rules name take more than 32 KB",
                {{"name fewer", "\"*.example.com\" stands for many"}});
  }
}

std::string GatewayLink::await_authority() {
  pollfd ready{channel_.fd(), POLLIN, 0};
  while (poll(&ready, 1, kAuthorityTimeoutMs) < 0 && may_try_again()) continue;
  Channel::Message message;
  std::optional<protocol::wire::Request> answer;
  const Channel::Status status = channel_.receive(message);
  if (status == Channel::Status::Failed) throw_errno("hear from", program_);
  if (status == Channel::Status::Done) answer = read_request(message);
  if (answer && std::holds_alternative<protocol::wire::Authority>(*answer)) {
    return std::get<protocol::wire::Authority>(*answer).certificate;
  }
  const auto* fatal = answer ? std::get_if<protocol::wire::Fatal>(&*answer) : nullptr;
  throw Error(fmt::format("{} did not start: {}", program_,
                          fatal != nullptr ? fatal->reason : "it gave no answer"));
}

bool GatewayLink::send(const protocol::wire::Order& order, Fd first, Fd second) {
  Channel::Message message{protocol::wire::encode_order(order)};
  if (message.bytes.size() > Channel::kMaxBytes) return false;
  try {
    if (!started()) start();
  } catch (const Error& error) {
    lose(error.what());
  }
  if (queue_.size() >= kMaxQueuedOrders) lose("it does not read what it is sent");
  if (lost()) return true;
  if (first) message.fds.push_back(std::move(first));
  if (second) message.fds.push_back(std::move(second));
  queue_.push_back(std::move(message));
  if (queue_.size() == 1) flush();
  return true;
}

void GatewayLink::flush() {
  for (; !queue_.empty(); queue_.pop_front()) {
    const std::vector<int> numbers = numbers_of(queue_.front().fds);
    Channel::Status status = Channel::Status::Failed;
    do {
      status = channel_.send(queue_.front().bytes, numbers);
    } while (status == Channel::Status::Failed && may_try_again());
    if (status == Channel::Status::Done) continue;
    if (status == Channel::Status::WouldBlock) {
      writable_ = loop_.on_writable(channel_.fd(), [this] { flush(); });
    } else if (status == Channel::Status::Closed) {
      writable_.cancel();  // its last words are still to be read
    } else {
      lose(SystemError("write to it", errno).what());
    }
    return;
  }
  writable_.cancel();
}

void GatewayLink::receive() {
  Channel::Message message;
  for (int count = 0; count < kRequestsPerTurn && !lost(); ++count) {
    const Channel::Status status = channel_.receive(message);
    if (status == Channel::Status::WouldBlock) return;
    if (status != Channel::Status::Done) return handlers_.lost(cause_of_end(end()));
    std::optional<protocol::wire::Request> request = read_request(message);
    if (request && std::holds_alternative<protocol::wire::Fatal>(*request)) {
      end();
      return handlers_.lost(std::get<protocol::wire::Fatal>(*request).reason);
    }
    if (!request || !handlers_.request(*request)) {
      end();
      return handlers_.lost("it broke the protocol");
    }
  }
}

void GatewayLink::lose(const std::string& why) {
  end();
  loss_ = loop_.after({}, [this, why] { handlers_.lost(why); });
}

void GatewayLink::stop() {
  if (process_ != 0) kill(process_, SIGKILL);
  state_ = State::Lost;
  readable_.cancel();
  writable_.cancel();
  queue_.clear();
  channel_ = {};
}

int GatewayLink::end() {
  stop();
  return process_ == 0 ? 0 : end_helper(std::exchange(process_, 0));
}

}  // namespace corral::network
