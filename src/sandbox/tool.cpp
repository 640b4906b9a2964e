#include "sandbox/tool.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <optional>

#include "base/children.h"
#include "base/path.h"
#include "base/report.h"
#include "base/resolve.h"
#include "base/shortage.h"
#include "base/text.h"
#include "host/platform.h"
#include "host/survey.h"
#include "host/writable_history.h"
#include "plan/plan.h"
#include "sandbox/sandbox.h"

namespace corral::sandbox {
namespace {

constexpr std::size_t kMaxToolErrorBytes = 64 << 10;

class NoEgress final : public Egress {
 public:
  Route route(const Endpoint& /*destination*/) override { return Route::Inside; }
  void accept(const Endpoint& /*destination*/, Fd /*client*/) override {}
};

std::string trusted_search_path(const host::HostFacts& host, const std::string& project) {
  std::string folders;
  const auto path = host.environment.find("PATH");
  const std::string listed = path == host.environment.end() ? "" : path->second;
  for (const std::string_view folder : split(listed, ':')) {
    if (!folder.starts_with('/')) continue;
    const std::string real = resolve(std::string(folder)).path;
    if (is_within(real, project) || host::was_writable(host.once_writable, real)) continue;
    folders.append(real).append(":");
  }
  return folders + "/usr/bin:/bin";
}

// Not through the policy, which refuses corral's own folders.
void show_to_tool(plan::Plan& plan, const std::string& path, bool writable) {
  std::erase_if(plan.launch.mounts, [&](const plan::Mount& mount) { return mount.path == path; });
  plan.launch.mounts.insert(
      std::ranges::lower_bound(plan.launch.mounts, path, plan::path_order, &plan::Mount::path),
      {.path = path, .shape = resolve(path).kind, .writable = writable, .map_owner = true});
}

plan::Plan plan_tool(const host::Locations& locations, const ToolRequest& request) {
  policy::Policy policy;
  policy.isolation.value = policy::Isolation::Strict;
  policy.fs.project_replaced = policy::Origin{};
  if (request.max_disk > 0) policy.resources.disk = {request.max_disk, {}};
  host::Locations nowhere = locations;
  nowhere.project = nowhere.current = "/";
  host::HostFacts host = host::survey(policy, nowhere, request.command);
  host.git = {};
  host.limits.cgroup.reset();  // the run that asks may be in the only one
  if (host.account.uid == 0) {
    host.kernel.id_mapping =
        host::can_map_owners(request.readable) && host::can_map_owners(request.writable);
    if (!host.kernel.id_mapping) host::find_root_only(host.known);
  }
  plan::Plan plan = plan::compile(policy, host, request.command);
  for (const std::string& path : request.readable) show_to_tool(plan, path, false);
  for (const std::string& path : request.writable) show_to_tool(plan, path, true);
  plan.launch.home_files.fresh.clear();
  plan.launch.command.start_folder = request.start_folder;
  plan.launch.command.search_path = trusted_search_path(host, locations.project);
  plan.launch.command.environment = {
      {"PATH", plan.launch.command.search_path}, {"HOME", locations.named_home}, {"LC_ALL", "C"}};
  for (const auto& [name, value] : request.environment)
    plan.launch.command.environment[name] = value;
  return plan;
}

struct ToolPipes {
  Pipe input = make_pipe();
  Pipe output = make_pipe();
  Pipe errors = make_pipe();
  Pipe lifeline = make_pipe();  // closes when the caller dies or gives up
};

[[noreturn]] void supervise_tool(const plan::Plan& plan, ToolPipes& pipes) {
  int status = kExitRefused;
  try {
    for (Fd* callers : {&pipes.input.writer, &pipes.output.reader, &pipes.errors.reader,
                        &pipes.lifeline.writer}) {
      callers->reset();
    }
    if (dup2(pipes.errors.writer.get(), STDERR_FILENO) < 0) {
      write_all(pipes.errors.writer.get(), SystemError("take its errors", errno).what());
      _exit(status);
    }
    EventLoop loop;
    NoEgress egress;
    const auto ended = [&](const Outcome& outcome) {
      status = outcome.code + (outcome.kind == Outcome::Kind::Exited ? 0 : kExitSignalBase);
      loop.stop();
    };
    CommandStreams streams{{std::move(pipes.input.reader), std::move(pipes.output.writer),
                            std::move(pipes.errors.writer)}};
    const auto sandbox = launch(plan.launch, std::move(streams), loop, egress, {[] {}, ended});
    const auto orphaned = loop.on_readable(pipes.lifeline.reader.get(), [&] { loop.stop(); });
    loop.run();
  } catch (const std::exception& error) {
    write_all(STDERR_FILENO, error.what());
  }
  _exit(status);
}

void take_from_tool(Fd& pipe, std::string& text, std::size_t most) {
  std::array<char, 65536> buffer;
  const ssize_t count = read(pipe.get(), buffer.data(), buffer.size());
  if (count > 0 && text.size() <= most) text.append(buffer.data(), count);
  if (count == 0 || (count < 0 && !may_try_again())) pipe.reset();
}

// The input's reading end stays open here, so a tool that stops reading raises no SIGPIPE.
std::optional<Error> talk_to_tool(const ToolRequest& request, ToolPipes& pipes,
                                  ToolResult& result) {
  const auto deadline = std::chrono::steady_clock::now() + request.timeout;
  const std::string& name = request.command.front();
  std::string_view unsent = request.input;
  while (pipes.output.reader || pipes.errors.reader) {
    if (unsent.empty()) pipes.input.writer.reset();
    std::array<pollfd, 3> waits = {{{pipes.input.writer.get(), POLLOUT, 0},
                                    {pipes.output.reader.get(), POLLIN, 0},
                                    {pipes.errors.reader.get(), POLLIN, 0}}};
    poll(waits.data(), waits.size(), 1000);
    if (waits[0].revents != 0) {
      const ssize_t sent = write(waits[0].fd, unsent.data(), unsent.size());
      if (sent > 0) unsent.remove_prefix(sent);
    }
    if (waits[1].revents != 0) {
      take_from_tool(pipes.output.reader, result.output, request.max_output);
    }
    if (waits[2].revents != 0) {
      take_from_tool(pipes.errors.reader, result.errors, kMaxToolErrorBytes);
    }
    if (result.output.size() > request.max_output) {
      return Error(fmt::format("{} gave more than {}", name, plan::size_text(request.max_output)));
    }
    if (std::chrono::steady_clock::now() > deadline) {
      return Error(fmt::format("{} took more than {}", name, plan::time_text(request.timeout)));
    }
  }
  return std::nullopt;
}

}  // namespace

ToolResult run_confined(const host::Locations& locations, const ToolRequest& request) {
  const plan::Plan plan = plan_tool(locations, request);
  ToolPipes pipes;
  set_nonblocking(pipes.input.writer.get(), true);
  const pid_t supervisor = check(fork(), "start", request.command.front());
  if (supervisor == 0) supervise_tool(plan, pipes);
  pipes.output.writer.reset();
  pipes.errors.writer.reset();

  ToolResult result;
  const std::optional<Error> failure = talk_to_tool(request, pipes, result);
  pipes.lifeline.writer.reset();
  result.status = shell_status(wait_for_child(supervisor));
  if (failure) throw Error(*failure);
  if (result.status == kExitRefused) {
    throw Error(
        fmt::format("cannot run {} confined: {}", request.command.front(), trim(result.errors)));
  }
  return result;
}

}  // namespace corral::sandbox
