#include "bridge/bridges.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <list>
#include <mutex>

#include "base/children.h"
#include "base/open_files.h"
#include "base/overwritten_variables.h"
#include "base/path.h"
#include "base/report.h"
#include "base/stream_pair.h"
#include "base/text.h"
#include "bridge/git_tools.h"
#include "bridge/stub.h"
#include "bridge/user_desktop.h"
#include "host/bridge_facts.h"
#include "network/system_calls.h"
#include "protocol/bridge_checks.h"

namespace corral::bridge {
namespace {

using namespace std::chrono_literals;
using protocol::BridgeOrder;

// Past these a request waits for its turn, so a long rebase is slower but does not fail.
constexpr std::size_t kMaxOpenRequests = 32;
constexpr auto kTimePerRequest = 100ms;
constexpr int kRequestBurst = 50;

constexpr std::size_t kMaxOrders = 8;  // of one worker
constexpr int kMostRefusedLinks = 3;
constexpr auto kExitPoll = 3ms;
constexpr auto kOpenerPatience = 2s;  // after which it is taken for the browser itself

// How the terminal's thread, which may outlive the loop, gets work done on it.
class Mailbox {
 public:
  static constexpr int kMaxWaiting = 256;

  explicit Mailbox(EventLoop& loop) : loop_(&loop) {}

  static void post(const std::shared_ptr<Mailbox>& box, EventLoop::Handler handler) {
    const std::lock_guard lock(box->mutex_);
    if (box->loop_ == nullptr || box->waiting_ == kMaxWaiting) return;
    ++box->waiting_;
    box->loop_->post([box, work = std::move(handler)] {
      if (box->take_turn()) work();
    });
  }

  void close() {
    const std::lock_guard lock(mutex_);
    loop_ = nullptr;
  }

 private:
  bool take_turn() {
    const std::lock_guard lock(mutex_);
    --waiting_;
    return loop_ != nullptr;
  }

  std::mutex mutex_;
  EventLoop* loop_;
  int waiting_ = 0;
};

struct Request {
  Request() = default;
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  ~Request() {
    for (const pid_t process : processes) {
      kill(-process, SIGTERM);
      network::end_helper(process);
    }
  }

  void reply(char verdict, std::string_view text = "", std::span<const int> fds = {}) const {
    if (orders.send(verdict + std::string(text), fds) != Channel::Status::Failed) return;
    report(SystemError("answer a bridge's request", errno));
    shutdown(orders.fd(), SHUT_RDWR);  // or the worker would wait for ever
  }

  Channel orders;
  std::vector<pid_t> processes;  // not yet waited for
  pid_t first_tool = 0;
  Fd mcp_status;
  std::size_t orders_given = 0;
  EventLoop::Wait listening;
  EventLoop::Wait waiting;
};

std::string why_no_service(std::string_view service) {
  if (service.starts_with("git-")) {
    return "--git-ssh only fetches from and pushes to the remotes that the launch named";
  }
  return "this run has no such bridge";
}

class RunBridges final : public Bridges {
 public:
  RunBridges(const plan::Plan& plan, record::RunRecord& record, EventLoop& loop, bool quiet)
      : plan_(plan),
        spec_(*plan.bridges),
        record_(record),
        loop_(loop),
        quiet_(quiet),
        programs_(plan),
        folder_(std::make_shared<BridgeFolder>(plan, record.stored())),
        mailbox_(std::make_shared<Mailbox>(loop)),
        services_(spec_.services) {}

  RunBridges(const RunBridges&) = delete;
  RunBridges& operator=(const RunBridges&) = delete;
  ~RunBridges() override { mailbox_->close(); }

  void use_mcp_servers(McpLinks links) override { mcp_ = std::move(links); }

  plan::LaunchSpec prepare(plan::LaunchSpec spec) override {
    if (spec_.sign || spec_.git_ssh) {
      for (const Error& notice : add_git_services(plan_, programs_, *folder_, services_)) {
        if (!quiet_ || !notice.fixes().empty()) report(notice);
      }
    }
    // It would come before the stub in git's settings. On macOS it leads ssh to the gateway.
    if (spec_.git_ssh) spec.command.environment.erase("GIT_SSH_COMMAND");
    if (!mcp_.empty()) folder_->add_stub(name_of(host::kMcpStub), "mcp");
    if (spec_.links) {
      for (const char* name : {"bin/xdg-open", "bin/open"}) folder_->add_stub(name, "open");
    }
    if (spec_.takes_requests()) {
      listener_ = listen_at_path(folder_->socket());
      set_nonblocking(listener_.get(), true);
    }
    return folder_->shown_in(std::move(spec), spec_.takes_requests());
  }

  void attach(terminal::Streams& streams, Publish publish) override {
    streams_ = &streams;
    publish_ = std::move(publish);
    if (listener_) await_requests();
    if (!spec_.copies) return;
    desktop_ =
        std::make_shared<UserDesktop>(plan_, folder_, [this, box = mailbox_](const auto& event) {
          Mailbox::post(box, [this, event] { log(event); });
        });
    streams.use_desktop(desktop_);
  }

  void stop() override {
    admitting_.cancel();
    mailbox_->close();
    requests_.clear();
  }

  void conclude() override {
    for (auto& [service, link] : mcp_) {
      for (const std::string& remark : link.finish()) report(remark);
    }
    if (const auto& names = overwritten_variables(); has_failed_tool_ && !names.empty()) {
      report(
          Error(fmt::format("ssh or the signer failed outside, where it does not get the "
                            "variables that hold this run's secrets: {}",
                            join(std::vector(names.begin(), names.end()), ", ")),
                {{"if it needs one, as a ProxyCommand may", "have it read the key from a file"}}));
    }
    if (!desktop_) return;
    for (const Error& remark : desktop_->take_remarks()) report(remark);
  }

 private:
  using Place = std::list<Request>::iterator;

  void log(record::Event event) {
    event.kind = record::Event::Kind::Bridge;
    record_.add(event);
  }

  void log(const BridgeOrder& order, bool allowed, const std::string& text) {
    const std::size_t space = std::min(order.service.find(' '), order.service.size());
    const std::string subject = fmt::format("{} {}", order.service.substr(space), text);
    log({.allowed = allowed,
         .host = order.host.substr(0, order.host.find(':')),
         .method = order.service.substr(0, space),
         .reason = std::string(trim(subject))});
  }

  void await_requests() {
    admitting_ = loop_.on_readable(listener_.get(), [this] { admit(); });
  }

  void admit() {
    const auto now = EventLoop::Clock::now();
    next_turn_ = std::max(next_turn_, now - kRequestBurst * kTimePerRequest);
    const bool has_turn = next_turn_ <= now && requests_.size() < kMaxOpenRequests;
    const Fd client(has_turn ? accept(listener_.get(), nullptr, nullptr) : -1);
    if (!client) {
      admitting_ = loop_.after(kTimePerRequest / 4, [this] { await_requests(); });
      return;
    }
    next_turn_ += kTimePerRequest;
    try {
      start_worker(client);
    } catch (const Error& error) {
      log({.allowed = false, .reason = error.what()});
    }
  }

  void start_worker(const Fd& client) {
    set_nonblocking(client.get(), true);
    auto [here, there] = Channel::make_pair();
    set_nonblocking(here.fd(), true);
    std::vector<std::string> words = {plan_.locations.gateway,
                                      std::string(protocol::kBridgeWorker)};
    words.insert(words.end(), spec_.branches.begin(), spec_.branches.end());
    const pid_t worker =
        network::start_helper({words, {}, {client.get(), -1, -1, there.fd()}, true});
    const auto request = requests_.emplace(requests_.end());
    request->processes = {worker};
    request->orders = std::move(here);
    request->listening =
        loop_.on_readable(request->orders.fd(), [this, request] { hear(request); });
  }

  void hear(Place request) {
    Channel::Message message;
    const Channel::Status status = request->orders.receive(message);
    if (status == Channel::Status::WouldBlock) return;
    if (status == Channel::Status::Failed) report(SystemError("read a bridge's request", errno));
    const auto order = protocol::decode_bridge_order(message.bytes);
    if (status != Channel::Status::Done || !order || ++request->orders_given > kMaxOrders) {
      if (asking_ == &*request) asking_ = nullptr;
      requests_.erase(request);
      return;
    }
    try {
      obey(*request, *order);
    } catch (const Error& refusal) {
      refuse(*request, *order, refusal.what());
    }
  }

  void refuse(const Request& request, const BridgeOrder& order, const std::string& reason) {
    log(order, false, reason);
    request.reply(protocol::kBridgeRefused, reason);
  }

  // The table of what a worker may ask.
  void obey(Request& request, const BridgeOrder& order) {
    switch (order.kind) {
      case BridgeOrder::Kind::Start:
        return start_tool(request, order);
      case BridgeOrder::Kind::Status:
        return await_status(request);
      case BridgeOrder::Kind::Open:
        return offer_link(request, order);
      case BridgeOrder::Kind::Refused:
        log(order, false, order.text);
        return request.reply(protocol::kBridgeGranted);
    }
  }

  void start_tool(Request& request, const BridgeOrder& order) {
    const auto [stream, tools_stream] = make_stream_pair();
    const auto [errors, tools_errors] = make_stream_pair();
    if (const auto server = mcp_.find(order.service); server != mcp_.end()) {
      request.mcp_status = server->second.connect(tools_stream, tools_errors);
    } else if (const auto tool = services_.find(order.service); tool != services_.end()) {
      host::Environment more;
      if (order.speaks_version_2) more["GIT_PROTOCOL"] = protocol::kGitVersion2;
      request.processes.push_back(programs_.start(
          tool->second, {tools_stream.get(), tools_stream.get(), tools_errors.get()}, more));
      if (request.first_tool == 0) request.first_tool = request.processes.back();
    } else {
      throw Error(why_no_service(order.service));
    }
    log(order, true, order.text);
    set_nonblocking(stream.get(), true);
    set_nonblocking(errors.get(), true);
    request.reply(protocol::kBridgeGranted, "", std::array{stream.get(), errors.get()});
  }

  void await_status(Request& request) {
    int status = 0;
    const std::optional<int> servers = request.mcp_status ? read_mcp_status(request.mcp_status) : 0;
    if (!servers ||
        (request.first_tool != 0 && waitpid(request.first_tool, &status, WNOHANG) == 0)) {
      request.waiting = loop_.after(kExitPoll, [this, &request] { await_status(request); });
      return;
    }
    has_failed_tool_ = has_failed_tool_ || status != 0;
    std::erase(request.processes, std::exchange(request.first_tool, 0));
    request.reply(protocol::kBridgeGranted,
                  std::to_string(std::max(*servers, shell_status(status))));
  }

  void offer_link(Request& request, BridgeOrder order) {
    if (plan_.platform == host::Platform::Macos) order.port = 0;  // its loopback is the host's
    // The worker has checked it. This keeps one that is taken over from passing a flag or a file.
    const bool is_web = order.text.starts_with("http://") || order.text.starts_with("https://");
    if (!spec_.links || !is_web) throw Error("this run opens no link");
    if (is_asking_) throw Error("another link is waiting for the user's answer");
    if (refused_links_ >= kMostRefusedLinks) {
      throw Error("the user has refused three links, so this run offers no more");
    }
    std::string question = fmt::format("open this link to {} in your browser", order.host);
    if (order.port != 0)
      question += fmt::format(", and lead localhost:{} into the sandbox", order.port);
    is_asking_ = true;
    asking_ = &request;
    streams_->ask({order.text, question + "? A link can carry data out.",
                   [this, box = mailbox_, order](bool yes) {
                     Mailbox::post(box, [this, order, yes] { settle_link(order, yes); });
                   }});
  }

  // The link opens even if the program that asked has not waited.
  void settle_link(const BridgeOrder& order, bool yes) {
    is_asking_ = false;
    std::erase_if(openers_, [](pid_t opener) { return waitpid(opener, nullptr, WNOHANG) != 0; });
    try {
      refused_links_ += yes ? 0 : 1;
      if (!yes) throw Error("the user did not open the link");
      if (order.port != 0) publish_(order.port);
      std::vector<std::string> words = desktop_->opener();
      words.push_back(order.text);
      openers_.push_back(programs_.start(std::move(words), {-1, -1, -1}));
      log(order, true, "in the browser");
      if (asking_ != nullptr) await_opener(*asking_, order, openers_.back(), {});
    } catch (const Error& error) {
      log(order, false, error.what());
      if (asking_ != nullptr) asking_->reply(protocol::kBridgeRefused, error.what());
    }
    asking_ = nullptr;
  }

  void await_opener(Request& request, const BridgeOrder& order, pid_t opener,
                    std::chrono::milliseconds waited) {
    int status = 0;
    if (waitpid(opener, &status, WNOHANG) != 0) {
      std::erase(openers_, opener);
    } else if (waited < kOpenerPatience) {
      request.waiting = loop_.after(10 * kExitPoll, [=, this, &request] {
        await_opener(request, order, opener, waited + 10 * kExitPoll);
      });
      return;
    }
    if (status == 0) return request.reply(protocol::kBridgeGranted);
    refuse(request, order,
           fmt::format("no browser started outside (status {}); set $BROWSER there",
                       shell_status(status)));
  }

  const plan::Plan& plan_;
  const plan::BridgeSpec& spec_;
  record::RunRecord& record_;
  EventLoop& loop_;
  bool quiet_;
  HostPrograms programs_;
  std::shared_ptr<BridgeFolder> folder_;
  std::shared_ptr<Mailbox> mailbox_;
  plan::HostTools services_;
  McpLinks mcp_;
  std::shared_ptr<UserDesktop> desktop_;
  terminal::Streams* streams_ = nullptr;
  Publish publish_;

  Fd listener_;
  EventLoop::Wait admitting_;
  EventLoop::Clock::time_point next_turn_;
  std::list<Request> requests_;
  bool has_failed_tool_ = false;

  bool is_asking_ = false;
  Request* asking_ = nullptr;  // if it still waits
  int refused_links_ = 0;
  std::vector<pid_t> openers_;
};

}  // namespace

std::unique_ptr<Bridges> make_bridges(const plan::Plan& plan, record::RunRecord& record,
                                      EventLoop& loop, bool quiet) {
  return plan.bridges ? std::make_unique<RunBridges>(plan, record, loop, quiet) : nullptr;
}

}  // namespace corral::bridge
