// The supervisor's side of a macOS sandbox.
#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "base/children.h"
#include "base/report.h"
#include "plan/seatbelt/copies.h"
#include "plan/seatbelt/profile.h"
#include "sandbox/sandbox.h"
#include "sandbox/seatbelt/denials.h"
#include "sandbox/seatbelt/keeper.h"
#include "sandbox/seatbelt/members.h"
#include "sandbox/seatbelt/system.h"

namespace corral::sandbox {
namespace {

class SeatbeltSandbox final : public Sandbox {
 public:
  SeatbeltSandbox(plan::LaunchSpec spec, Events events)
      : spec_(std::move(spec)), events_(std::move(events)), members_(folder_.path()) {}

  // The keeper cleans up when its channel closes. If it was killed, that falls to the supervisor.
  ~SeatbeltSandbox() override {
    listening_.cancel();
    keeper_ = {};
    master_.reset();
    if (keeper_pid_ <= 0) return;
    members_.kill_all();
    wait_for_child(keeper_pid_);
  }

  void start(CommandStreams streams, EventLoop& loop) {
    plan::work_in_copy(spec_);
    std::string profile = plan::seatbelt_profile(spec_);
    folder_.move_in(spec_);
    if (events_.starting) events_.starting();
    start_keeper({spec_, folder_, std::move(profile), parameters(), std::move(streams)});
    Channel::Message ready;
    try {
      ready = await_ready(keeper_);
    } catch (const Error& failure) {
      throw Error(
          std::string("the command was not started: ") + failure.what(),
          {{"check this Mac", "corral doctor"}, {"see the profile", "corral export seatbelt"}});
    }
    if (!ready.fds.empty() && events_.denied) {
      denials_.emplace(loop, std::move(ready.fds.front()), folder_.tag(), events_.denied);
    }
    listening_ = loop.on_readable(keeper_.fd(), [this] { read_event(); });
  }

  void signal(int number) override { keeper_.send(std::string(1, static_cast<char>(number))); }
  Fd take_terminal() override { return std::move(master_); }
  bool made_connection(const Fd& accepted) override { return members_.made(accepted); }

  std::optional<CurrentUse> current_use() override {
    CurrentUse sum;
    for (const pid_t member : Members(folder_.path()).list()) {
      const ProcessUse use = process_use(member).value_or(ProcessUse{.threads = 0});
      sum.cpu += std::chrono::floor<std::chrono::milliseconds>(use.cpu + use.reaped_cpu);
      sum.memory += use.memory;
      sum.processes += use.threads;
    }
    return sum;
  }

  Pty open_terminal() override {
    Fd master(check(posix_openpt(O_RDWR | O_NOCTTY), "open a terminal"));
    check(fcntl(master.get(), F_SETFD, FD_CLOEXEC), "keep the terminal to corral");
    const bool is_open = grantpt(master.get()) == 0 && unlockpt(master.get()) == 0;
    const char* name = is_open ? ptsname(master.get()) : nullptr;
    if (name == nullptr) throw_errno("unlock the terminal");
    return {std::move(master), Fd(check(open(name, O_RDWR | O_NOCTTY | O_CLOEXEC), "open", name))};
  }

  // The sandbox has no network of its own.
  Fd take_dns_socket() override { return {}; }
  Fd open_socket_inside(int /*family*/) override { return {}; }

 private:
  [[nodiscard]] host::Environment parameters() const {
    host::Environment values = {{"RUN", folder_.path()}, {"TAG", folder_.tag()}};
    const std::uint16_t port = spec_.seatbelt.proxy_port;
    if (port != 0) values["PROXY_PORT"] = std::to_string(port);
    return values;
  }

  void give_terminal(const CommandStreams::Terminal& like, KeeperSetup& setup) {
    Pty pty = open_terminal();
    master_ = std::move(pty.master);
    setup.terminal = std::move(pty.command_side);
    setup.parameters["TTY"] = ptsname(master_.get());
    check(tcsetattr(setup.terminal.get(), TCSANOW, &like.modes), "set the terminal's modes");
    check(ioctl(setup.terminal.get(), TIOCSWINSZ, &like.size), "set the terminal's size");
  }

  void start_keeper(KeeperSetup setup) {
    if (setup.streams.terminal) give_terminal(*setup.streams.terminal, setup);
    std::tie(keeper_, setup.supervisor) = Channel::make_pair();
    keeper_pid_ = check(fork(), "start the keeper");
    if (keeper_pid_ == 0) become_keeper(std::move(setup));
  }

  void read_event() {
    Channel::Message event;
    if (keeper_.receive(event) != Channel::Status::Done)
      throw Error("the sandbox's keeper was killed");
    const std::string body = event.bytes.substr(1);
    const auto kind = static_cast<KeeperEvent>(event.bytes.front());
    if (kind == KeeperEvent::Stopped) return events_.stopped();
    if (kind == KeeperEvent::Notice) return report(body);
    Outcome outcome;
    if (kind != KeeperEvent::Ended || body.size() != sizeof outcome) throw Error(body);
    std::memcpy(&outcome, body.data(), sizeof outcome);
    listening_.cancel();
    // It exits once the terminal's last output has been read, which comes later.
    keeper_pid_ = 0;
    while (denials_ && denials_->read_some()) continue;
    denials_.reset();
    events_.ended(outcome);
  }

  plan::LaunchSpec spec_;
  Events events_;
  RunFolder folder_;
  Members members_;
  pid_t keeper_pid_ = 0;
  Channel keeper_;
  Fd master_;
  std::optional<DenialReader> denials_;
  EventLoop::Wait listening_;
};

}  // namespace

std::unique_ptr<Sandbox> launch(const plan::LaunchSpec& spec, CommandStreams streams,
                                EventLoop& loop, Egress& /*egress*/, Sandbox::Events events) {
  if (geteuid() == 0) {
    throw Error("on macOS corral does not run as root, since it cannot give the command another id",
                {{"fix", "run it as an ordinary user, without sudo"}});
  }
  auto sandbox = std::make_unique<SeatbeltSandbox>(spec, std::move(events));
  sandbox->start(std::move(streams), loop);
  return sandbox;
}

}  // namespace corral::sandbox
