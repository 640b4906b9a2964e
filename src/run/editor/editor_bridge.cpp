#include "run/editor/editor_bridge.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "base/address.h"
#include "base/json.h"
#include "base/numbers.h"
#include "base/open_files.h"
#include "base/path.h"
#include "base/report.h"
#include "base/resolve.h"
#include "base/text.h"
#include "base/threads.h"
#include "network/system_calls.h"
#include "plan/system_files.h"
#include "plan/visibility.h"
#include "run/editor/file_access.h"

namespace corral::run {
namespace {

constexpr std::size_t kMostEditorConnections = 4;
constexpr std::chrono::milliseconds kEditorAcceptPause{100};
constexpr std::chrono::seconds kTimeForLastOutput{10};
constexpr std::size_t kMostEditorEventsWaiting = 10'000;
constexpr std::size_t kMostRefusalsShown = 5;
constexpr const char* kFailedMethod = "editor:closed";
constexpr std::string_view kLockFolder = ".claude/ide";

// Unlike dup2 alone, it leaves a descriptor that closes on exec doing so.
void replace_descriptor(int number, const Fd& with) {
  const int flags = check(fcntl(number, F_GETFD), "examine the editor's stream");
  check(dup2(with.get(), number), "put a filter before the editor");
  fcntl(number, F_SETFD, flags);
}

}  // namespace

std::string acp_host_program(const host::Locations& locations) {
  return resolve(join_path(parent_of(locations.gateway), "corral-acp")).path;
}

EditorBridge::EditorBridge(std::string_view role, int input, int output)
    : role_(role), numbers_{input, output} {
  if (isatty(STDERR_FILENO) == 0 && is_same_inode(output, STDERR_FILENO)) {
    throw Error("standard error leads to the editor too, so the agent could go around the filter",
                {{"fix", "send it elsewhere, and not to 2>&1"}});
  }
  Pipe from_agent = make_pipe();
  Pipe to_agent = make_pipe();
  streams_.push_back(duplicate(input));
  streams_.push_back(duplicate(output));
  streams_.push_back(std::move(from_agent.reader));
  streams_.push_back(std::move(to_agent.writer));
  replace_descriptor(input, to_agent.reader);
  replace_descriptor(output, from_agent.writer);
}

EditorBridge::EditorBridge()
    : role_(editor::kIdeRole), pass_(fmt::format("{:016x}{:016x}", random_bits(), random_bits())) {
  open_port();
}

void EditorBridge::open_port() {
  listener_ = network::open_tcp_socket(AF_INET);
  SocketAddress address = Endpoint{IpAddress::v4(INADDR_LOOPBACK), port_}.for_family(AF_INET);
  if (!listener_ || bind(listener_.get(), address.get(), address.length) < 0 ||
      listen(listener_.get(), SOMAXCONN) < 0 ||
      getsockname(listener_.get(), address.get(), &address.length) < 0) {
    throw_errno("listen for --ide on 127.0.0.1");
  }
  port_ = Endpoint::from(address.get(), address.length).value().port;
}

EditorBridge::~EditorBridge() {
  stop();
}

// `descriptors` are its standard input and output, and those that follow the link.
EditorBridge::Helper EditorBridge::start_helper(std::vector<std::string> words,
                                                std::vector<int> descriptors) const {
  auto [ours, theirs] = Channel::make_pair();
  descriptors.insert(descriptors.begin() + STDERR_FILENO, {-1, theirs.fd()});
  // Above the numbers that they are to get, so that none is overwritten on the way.
  std::vector<Fd> raised;
  for (int& number : descriptors) {
    if (number < 0) continue;
    number = check(fcntl(number, F_DUPFD_CLOEXEC, editor::kToAgentFd + 1), "start corral-editor");
    raised.emplace_back(number);
  }
  words.insert(words.begin(), join_path(parent_of(plan_->locations.gateway), "corral-editor"));
  return {network::start_helper({words, {"PASS=" + pass_}, descriptors, true}), std::move(ours)};
}

// The editor's name and a socket, or neither.
Channel::Message EditorBridge::reach_editor(std::string_view role) const {
  const Helper helper = start_helper(
      {std::string(role), locks_.folder, plan_->locations.project, locks_.preferred_port},
      {-1, -1});
  Channel::Message found;
  const int error = helper.link.receive(found) == Channel::Status::Failed ? errno : 0;
  network::end_helper(helper.pid);
  if (error != 0) throw SystemError("speak with corral-editor", error);
  const std::optional<editor::Report> told = editor::Report::decode(found.bytes);
  if (!told) throw Error("corral-editor ended before it had reached the editor");
  if (told->kind == editor::Report::Kind::Failed) throw Error(told->reason);
  found.bytes = told->reason;
  return found;
}

void EditorBridge::prepare(const plan::Plan& plan, plan::LaunchSpec& spec) {
  plan_ = &plan;
  if (role_ == editor::kIdeRole && !listener_) open_port();
  if (listener_) return announce_editor(spec);
  start_stream_filter();
  if (role_ == editor::kAcpRole && numbers_.front() == STDIN_FILENO) {
    spec.command.words.insert(spec.command.words.begin(),
                              {acp_host_program(plan.locations), spec.command.search_path});
  }
}

void EditorBridge::start_stream_filter() {
  filters_.push_back(start_helper({std::string(role_)}, numbers_of(streams_)));
  streams_.clear();
  Channel::Message first;
  if (filters_.front().link.receive(first) == Channel::Status::Failed)
    throw_errno("speak with corral-editor");
  const std::optional<editor::Report> told = editor::Report::decode(first.bytes);
  if (!told || told->kind != editor::Report::Kind::Ready)
    throw Error("corral-editor did not start" + (told ? ": " + told->reason : ""));
}

// Claude Code finds the bridge as it would the editor.
void EditorBridge::announce_editor(plan::LaunchSpec& spec) const {
  const host::Locations& locations = plan_->locations;
  const std::string folder = abbreviate(locks_.folder, locations.home);
  const std::string real = resolve(locks_.folder).path;
  if (plan::visibility_without_links(*plan_, real).shows_the_hosts() ||
      !plan::is_in_private_home(*plan_, kLockFolder)) {
    throw Error(fmt::format("--ide: a rule covers {}, where the editor keeps its token", folder),
                {{"fix", "remove that rule: the agent's set-up comes along without it"}});
  }
  const Channel::Message found = reach_editor(editor::kFindRole);
  if (found.fds.empty()) {
    throw Error(fmt::format("--ide: no editor in {} has {} open", folder,
                            abbreviate(locations.project, locations.home)),
                {{"fix", "open it in an editor that has Claude Code's extension"}});
  }
  const std::string name = join_path(kLockFolder, fmt::format("{}.lock", port_));
  const std::string lock =
      Json::object({{"workspaceFolders", Json::array().push(locations.project)},
                    {"ideName", found.bytes},
                    {"transport", "ws"},
                    {"authToken", pass_}})
          .compact();
  if (plan_->platform == host::Platform::Linux) {
    // Runs share the private home, and Claude Code removes the files of ports that it cannot reach.
    plan::put_mount(spec, {plan::Mount::Kind::Temporary, join_path(locations.home, kLockFolder),
                           FileKind::Folder, true});
    plan::put_mount(spec, {plan::Mount::Kind::Text, join_path(locations.home, name), FileKind::File,
                           false, lock});
  } else {
    spec.home_files.fresh[name] = lock;
  }
  spec.command.environment["CLAUDE_CODE_SSE_PORT"] = std::to_string(port_);
  spec.command.environment["CLAUDE_CODE_IDE_SKIP_AUTO_INSTALL"] = "1";
}

void EditorBridge::start(EventLoop& loop, record::EventSink& log) {
  loop_ = &loop;
  log_ = &log;
  stop_ = make_pipe();
  thread_ = new_thread([this] {
    try {
      serve();
    } catch (const std::exception& error) {
      note({.kind = editor::Report::Kind::Failed, .reason = error.what()});
    }
    for (const Helper& filter : std::exchange(filters_, {})) network::end_helper(filter.pid);
  });
}

// Answers one message, and ends a filter that cannot go on.
bool EditorBridge::has_ended(const Helper& filter) {
  std::string reason;
  try {
    if (answer(filter.link)) return false;
  } catch (const Error& error) {
    reason = error.what();
  }
  const int status = network::end_helper(filter.pid);
  if (reason.empty() && WIFSIGNALED(status))
    reason = fmt::format("corral-editor was ended by signal {}", WTERMSIG(status));
  if (!reason.empty()) note({.kind = editor::Report::Kind::Failed, .reason = reason});
  return true;
}

// Once told to stop, it waits only for a filter that has output to pass on.
void EditorBridge::serve() {
  using Clock = std::chrono::steady_clock;
  std::optional<Clock::time_point> deadline;
  bool is_busy = false;
  while (!deadline || (is_busy && Clock::now() < *deadline)) {
    const bool may_accept =
        filters_.size() < kMostEditorConnections && Clock::now() >= next_accept_;
    std::vector<pollfd> waits = {{deadline ? -1 : stop_.reader.get(), POLLIN, 0},
                                 {may_accept ? listener_.get() : -1, POLLIN, 0}};
    std::ranges::transform(filters_, std::back_inserter(waits), [](const Helper& filter) {
      return pollfd{filter.link.fd(), POLLIN, 0};
    });
    const bool has_timer = deadline || !may_accept;
    poll(waits.data(), static_cast<nfds_t>(waits.size()),
         has_timer ? static_cast<int>(kEditorAcceptPause.count()) : -1);
    std::size_t at = 2;
    is_busy = false;
    filters_.remove_if([&](const Helper& filter) {
      if (waits.at(at++).revents == 0) return false;
      is_busy = true;
      return has_ended(filter);
    });
    is_busy = !filters_.empty() && (is_busy || !listener_);
    if (waits[0].revents != 0) deadline = Clock::now() + kTimeForLastOutput;
    if (waits[1].revents != 0) accept_agent();
  }
}

// After a failure, the agent may connect again.
void EditorBridge::accept_agent() try {
  next_accept_ = std::chrono::steady_clock::now() + kEditorAcceptPause;
  const Fd agent = network::accept_tcp_socket(listener_.get());
  if (agent) filters_.push_back(start_helper({std::string(role_)}, {-1, -1, agent.get()}));
} catch (const Error& error) {
  note({.kind = editor::Report::Kind::Failed, .reason = error.what()});
}

// False once the filter has ended, or is out of step.
bool EditorBridge::answer(const Channel& filter) {
  Channel::Message message;
  const auto is_done = [](Channel::Status status) {
    if (status == Channel::Status::Failed) throw_errno("speak with corral-editor");
    return status == Channel::Status::Done;
  };
  if (!is_done(filter.receive(message))) return false;
  const std::optional<editor::Report> told = editor::Report::decode(message.bytes);
  if (!told) return false;
  set_nonblocking(filter.fd(), true);  // one that does not read must not hold up the run's end
  // One that has closed its end may have said why first.
  const auto is_sent = [&](Channel::Status status) {
    return is_done(status) || status == Channel::Status::Closed;
  };
  if (told->kind == editor::Report::Kind::Path) {
    const std::string access(1, static_cast<char>(editor_access(*plan_, told->path)));
    return is_sent(filter.send(access));
  }
  if (told->kind == editor::Report::Kind::Dial) {
    return listener_ &&
           is_sent(filter.send("editor", numbers_of(reach_editor(editor::kDialRole).fds)));
  }
  if (told->kind != editor::Report::Kind::Ready) note(*told);
  return true;
}

void EditorBridge::note(const editor::Report& told) {
  const bool has_failed = told.kind == editor::Report::Kind::Failed;
  const std::scoped_lock lock(events_mutex_);
  if (events_.size() >= kMostEditorEventsWaiting) return;
  if (events_.empty()) loop_->post([this] { write_log(); });
  events_.push_back({.kind = record::Event::Kind::Bridge,
                     .allowed = told.kind == editor::Report::Kind::Passed,
                     .method = has_failed ? kFailedMethod : "editor:" + told.method,
                     .path = told.path,
                     .reason = told.reason});
}

void EditorBridge::write_log() {
  const std::scoped_lock lock(events_mutex_);
  for (const record::Event& event : std::exchange(events_, {})) {
    log_->add(event);
    if (event.allowed || refusals_.size() >= kMostRefusalsShown) continue;
    const std::string line = fmt::format("{:.60}{}{:.200}: {}", event.method,
                                         event.path.empty() ? "" : " ", event.path, event.reason);
    // Under /ide the agent has the terminal. Otherwise this goes to the editor's log.
    const char* label = event.method == kFailedMethod ? "failed" : "refused";
    if (refusals_.emplace(line, label).second && !listener_) report(label + (" " + line));
  }
}

void EditorBridge::stop() {
  if (thread_.joinable()) {
    write_insistently(stop_.writer.get(), "x");
    thread_.join();
  }
  for (const Helper& filter : std::exchange(filters_, {})) network::end_helper(filter.pid);
}

void EditorBridge::finish(const std::function<void()>& flush) {
  if (!listener_) flush();
  // The filter reads until the last copy of the command's output is closed.
  const Fd nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int number : numbers_) dup2(nothing.get(), number);
  stop();
  write_log();
}

void EditorBridge::conclude(const std::string& run_id) const {
  if (!listener_ || refusals_.empty()) return;
  std::vector<Fix> rows;
  rows.reserve(refusals_.size());
  for (const auto& [line, label] : refusals_) rows.push_back({label, line});
  report(Error(fmt::format("between the agent and the editor (corral log {} --denied):", run_id),
               std::move(rows)));
}

}  // namespace corral::run
