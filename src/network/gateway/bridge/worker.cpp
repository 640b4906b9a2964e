#include "network/gateway/bridge/worker.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>

#include "base/bytes.h"
#include "base/channel.h"
#include "base/error.h"
#include "base/git_names.h"
#include "base/numbers.h"
#include "base/shortage.h"
#include "base/text.h"
#include "network/gateway/platform.h"
#include "network/gateway/repository/git_requests.h"
#include "protocol/bridge_checks.h"
#include "protocol/bridge_wire.h"

namespace corral::network {
namespace {

using protocol::BridgeFrame;
using protocol::BridgeOrder;

constexpr int kBridgeClient = protocol::kBridgeClientFd;
constexpr std::size_t kBridgeChunk = 65536;
constexpr std::chrono::seconds kRequestPatience{30};
constexpr std::chrono::seconds kRemotePatience{120};

// Nothing at the end of the stream. Empty if there is no byte yet.
std::optional<std::string> read_ready(int fd, std::size_t most = kBridgeChunk) {
  std::string bytes(most, '\0');
  const ssize_t count = read(fd, bytes.data(), most);
  if (count == 0 || (count < 0 && !may_try_again())) return std::nullopt;
  bytes.resize(std::max<ssize_t>(count, 0));
  return bytes;
}

// What the other side will not take any more is dropped.
void write_ready(int fd, std::string& bytes) {
  const ssize_t count = write(fd, bytes.data(), bytes.size());
  if (count >= 0 || !may_try_again()) bytes.erase(0, count >= 0 ? count : bytes.size());
}

std::string read_exactly(int fd, std::size_t size, std::chrono::seconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  std::string bytes;
  while (bytes.size() < size) {
    pollfd wait{fd, POLLIN, 0};
    poll(&wait, 1, 1000);
    const auto more = read_ready(fd, std::min(size - bytes.size(), kBridgeChunk));
    if (!more || std::chrono::steady_clock::now() > deadline)
      throw Error("a message was cut short");
    bytes += *more;
  }
  return bytes;
}

// The supervisor has refused, and has put that in the record.
struct RefusedOutside : Error {
  using Error::Error;
};

class BridgeWorker {
 public:
  explicit BridgeWorker(std::vector<std::string> branches) {
    scope_.branches = std::move(branches);
  }

  void run() {
    int status = 1;
    try {
      status = serve(read_request());
    } catch (const RefusedOutside& refusal) {
      say(refusal.what());
    } catch (const Refusal& refusal) {
      refuse(refusal.reason);
    } catch (const std::runtime_error& refusal) {
      refuse(refusal.what());
    }
    write_all(kBridgeClient,
              down_ + encode(BridgeFrame::Status, std::string(1, static_cast<char>(status))));
  }

 private:
  // A push's commands are held until all have been judged.
  enum class Input { Passed, Held, Dropped };

  protocol::BridgeRequest read_request() {
    const std::string head =
        read_exactly(kBridgeClient, protocol::kBridgeLengthBytes, kRequestPatience);
    const auto size = ByteReader(head).number<std::uint32_t>();
    if (size > protocol::kMaxBridgeRequestBytes) throw Error("the request is over 4 MB");
    auto request =
        protocol::decode_bridge_request(read_exactly(kBridgeClient, size, kRequestPatience));
    if (!request) throw Error("the request is malformed");
    service_ = request->service;
    return std::move(*request);
  }

  int serve(protocol::BridgeRequest request) {
    if (service_ == protocol::kLinkService) return open_link(request.body);
    BridgeOrder order{.service = service_};
    if (service_ == protocol::kSignService) {
      const std::optional<std::string> what = protocol::describe_signable(request.body);
      if (!what) throw Error("--sign signs only commits and tags");
      order.text = excerpt(*what);
      up_ = std::move(request.body);
      client_has_ended_ = true;
    }
    order.speaks_version_2 =
        service_.starts_with(protocol::kFetchService) && request.body == protocol::kGitVersion2;
    if (service_.starts_with(protocol::kPushService) && !scope_.branches.empty()) {
      input_ = Input::Held;
    }
    Channel::Message tool = ask(order);
    relay(tool.fds.at(0).get(), tool.fds.at(1).get());
    const std::string status = ask({BridgeOrder::Kind::Status}).bytes;
    down_ += encode(BridgeFrame::Errors, read_ready(tool.fds.at(1).get()).value_or(""));
    return number_at_start<int>(status).value_or(1);
  }

  int open_link(const std::string& link) {
    const std::optional<protocol::WebLink> read = protocol::read_web_link(link);
    if (!read) {
      throw Error("only a plain http or https address of up to 4 KB can be opened from a sandbox");
    }
    ask({BridgeOrder::Kind::Open, service_, link, read->host, read->loopback_port});
    return 0;
  }

  Channel::Message ask(const BridgeOrder& order) {
    Channel::Message reply;
    if (orders_.send(encode(order)) != Channel::Status::Done ||
        orders_.receive(reply) != Channel::Status::Done) {
      _exit(1);
    }
    const bool is_granted = reply.bytes.front() == protocol::kBridgeGranted;
    reply.bytes.erase(0, 1);
    if (!is_granted) throw RefusedOutside(reply.bytes);
    return reply;
  }

  void note_refusal(std::string reason) {
    ask({BridgeOrder::Kind::Refused, service_, std::move(reason)});
  }

  void refuse(const std::string& reason) {
    note_refusal(reason);
    say(reason);
  }

  void say(std::string_view text) {
    down_ += encode(BridgeFrame::Errors, fmt::format("corral: {}\n", printable(text)));
  }

  [[nodiscard]] std::array<pollfd, 3> wait_for_streams(int tool, int errors, bool wants_input,
                                                       bool has_output) const {
    const auto events = [](bool in, bool out) {
      return static_cast<short>((in ? POLLIN : 0) | (out ? POLLOUT : 0));
    };
    const short tool_events = events(has_output && down_.empty(), !up_.empty());
    std::array<pollfd, 3> waits{{{kBridgeClient, events(wants_input, !down_.empty()), 0},
                                 {tool_events != 0 ? tool : -1, tool_events, 0},
                                 {down_.empty() ? errors : -1, POLLIN, 0}}};
    poll(waits.data(), waits.size(), -1);
    return waits;
  }

  // Until the tool's output ends. Neither side is read while the other is behind.
  void relay(int tool, int errors) {
    bool has_output = true;
    // git sends its whole pack before it reads a rejection.
    while (has_output || (input_ == Input::Dropped && !client_has_ended_)) {
      if (client_has_ended_ && up_.empty()) shutdown(tool, SHUT_WR);
      const bool wants_input = up_.empty() && !client_has_ended_;
      const std::array<pollfd, 3> waits = wait_for_streams(tool, errors, wants_input, has_output);
      if (wants_input) {
        take_input(read_ready(kBridgeClient));
      } else if ((waits[0].revents & (POLLHUP | POLLERR)) != 0) {
        _exit(1);
      }
      if (waits[2].revents != 0 && !take_output(errors, BridgeFrame::Errors)) errors = -1;
      if (has_output && down_.empty()) has_output = take_output(tool, BridgeFrame::Output);
      if (!up_.empty()) write_ready(tool, up_);
      if (!down_.empty()) write_ready(kBridgeClient, down_);
    }
  }

  bool take_output(int fd, BridgeFrame kind) {
    const std::optional<std::string> bytes = read_ready(fd);
    if (bytes && !bytes->empty()) down_ += encode(kind, *bytes);
    return bytes.has_value();
  }

  void take_input(const std::optional<std::string>& bytes) {
    client_has_ended_ = !bytes;
    if (!bytes || input_ == Input::Dropped) return;
    (input_ == Input::Held ? held_ : up_) += *bytes;
    if (input_ == Input::Held && push_.read(held_)) judge_push(push_.commands());
  }

  void judge_push(const protocol::PushCommands& push) {
    const std::string default_branch = relies_on_glob(scope_, push) ? ask_default_branch() : "";
    const std::optional<OwnAnswer> rejection = rejection_of(scope_, push, default_branch);
    input_ = rejection ? Input::Dropped : Input::Passed;
    up_ = rejection ? "0000" : std::move(held_);
    if (!rejection) return;
    note_refusal(rejection->refusal);
    down_ += encode(BridgeFrame::Output, rejection->body);
  }

  // The first line that upload-pack sends names it. Empty for a repository with no commit.
  std::string ask_default_branch() {
    const std::string service =
        std::string(protocol::kFetchService) + service_.substr(protocol::kPushService.size());
    const Channel::Message tool = ask({.service = service});
    const int remote = tool.fds.at(0).get();
    const auto size = number_at_start<std::size_t>(read_exactly(remote, 4, kRemotePatience), 16);
    if (!size) throw Error("the remote did not name its default branch");
    const std::string line = read_exactly(remote, *size > 4 ? *size - 4 : 0, kRemotePatience);
    write_all(remote, "0000");
    const std::string mark = "symref=HEAD:" + std::string(kBranchPrefix);
    const std::size_t at = line.find(mark);
    if (at == std::string::npos) return "";
    const std::string rest = line.substr(at + mark.size());
    return rest.substr(0, rest.find_first_of(" \n"));
  }

  Channel orders_{Fd(protocol::kBridgeOrdersFd)};
  protocol::wire::RepositoryScope scope_;
  std::string service_;
  std::string up_;    // on its way to the tool
  std::string down_;  // frames on their way to the stub
  bool client_has_ended_ = false;
  Input input_ = Input::Passed;
  std::string held_;
  protocol::PushReader push_;
};

}  // namespace

void run_bridge_worker(std::vector<std::string> branches) {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  try {
    confine_process();
    BridgeWorker(std::move(branches)).run();
  } catch (const std::exception&) {
    _exit(1);  // the stub then says that it got no answer
  }
  _exit(0);
}

}  // namespace corral::network
