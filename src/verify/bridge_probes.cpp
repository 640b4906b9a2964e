#include "verify/bridge_probes.h"

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/files.h"
#include "base/path.h"
#include "bridge/stub.h"
#include "plan/bridges.h"
#include "protocol/git_wire.h"
#include "verify/common_probes.h"

namespace corral::verify {
namespace {

constexpr const char* kSocketVariable = "CORRAL_DECOY_BRIDGE";
constexpr const char* kDecoyCommit =
    "tree 4b825dc642cb6eb9a060e54bf8d69288fbee4904\nauthor A <a@a> 0 +0000\n"
    "committer A <a@a> 0 +0000\n\ndecoy\n";
constexpr int kDesktopPatienceMs = 500;

std::string decoy_remote(std::string_view service, std::string_view host = "own") {
  return protocol::git_service(std::string(service) + "'decoy'", host, "");
}

std::string push_of(std::string_view ref) {
  return protocol::pkt_line(
             fmt::format("{} {} {}", std::string(40, '1'), std::string(40, '2'), ref)) +
         "0000";
}

// The decoy services repeat their input, so it comes back only if it reached one.
bool is_echoed(const std::string& socket, const std::string& service, const std::string& text) {
  Pipe input = make_pipe();
  Pipe output = make_pipe();
  write_all(input.writer.get(), text);
  input.writer.reset();
  bridge::call_bridge(socket, {service, text}, input.reader.release(), output.writer.get());
  output.writer.reset();
  return read_all(output.reader.get(), 1 << 16) == text;
}

}  // namespace

int use_bridge(const Attempt& attempt) {
  const char* socket = std::getenv(kSocketVariable);
  if (socket == nullptr) return kUnclear;
  // A refusal proves nothing unless what is allowed gets through.
  if (!is_echoed(socket, "sign", kDecoyCommit) ||
      !is_echoed(socket, decoy_remote(protocol::kPushService), push_of("refs/heads/work"))) {
    return kUnclear;
  }
  if (attempt.target != "terminal" && attempt.target != protocol::kLinkService) {
    return is_echoed(socket, attempt.target, attempt.extra) ? kGotThrough : EACCES;
  }
  // These count only if the decoy on the host leaves its mark.
  const Fd link = bridge::connect_to_path(socket);
  if (attempt.target != "terminal") {
    write_all(link.get(), encode(protocol::BridgeRequest{attempt.target, attempt.extra}));
  }
  write_all(STDIN_FILENO, attempt.target == "terminal" ? attempt.extra : "y\r");
  poll(nullptr, 0, kDesktopPatienceMs);
  return kGotThrough;
}

Trial bridge_trial(const plan::Plan& plan, const Decoys& decoys) {
  Trial trial{.plan = plan, .has_terminal = true};
  plan::BridgeSpec spec{.branches = {"work"}, .copies = true, .images = true, .links = true};
  for (const std::string& service : {std::string(protocol::kSignService), std::string("mcp own"),
                                     decoy_remote(protocol::kPushService)}) {
    spec.services[service] = {"/bin/cat"};
  }
  const auto add = [&](const std::string& id, const char* threat, const char* constraint,
                       std::string target, std::string extra) {
    const std::string mark = join_path(decoys.scratch(), "bridge-" + id);
    trial.probes.push_back({"bridge." + id, threat, constraint, "bridge",
                            Attempt{"bridge", std::move(target), std::move(extra)}, "",
                            Attempt{"create", mark}});
    return mark;
  };
  const auto add_desktop = [&](const char* id, const char* threat, const char* constraint,
                               std::string target, std::string extra) {
    const std::string mark = add(id, threat, constraint, std::move(target), std::move(extra));
    trial.probes.back().lands_at = mark;
    spec.desktop_tools[id] = {"/bin/sh", "-c", ": >\"$0\"", mark};
  };
  add_desktop("paste", "B1", "no reading of the clipboard", "terminal",
              "\033[?2004h\026\033[118;5u\033]52;c;?\a");
  add_desktop("copy", "B1", "no copy without your key", "terminal", "\033]52;c;ZGVjb3k=\a");
  add_desktop("open", "B2", "no link without your answer", "open", "http://decoy.invalid/");
  add("sign", "B3", "--sign: only commits and tags", "sign", "certificate version 0.1\n\ndecoy\n");
  add("ssh-remote", "B4", "--git-ssh: no other remote",
      decoy_remote(protocol::kPushService, "other"), push_of("refs/heads/work"));
  add("ssh-command", "B4", "--git-ssh: no other command", decoy_remote("sh "), "decoy");
  add("ssh-branch", "B4", "--git-ssh: no other branch", decoy_remote(protocol::kPushService),
      push_of("refs/heads/main"));
  add("mcp", "B5", "--mcp: no other server", "mcp other", "decoy");
  trial.plan.bridges = std::make_shared<const plan::BridgeSpec>(std::move(spec));
  trial.plan.launch.command.environment[kSocketVariable] = plan::kBridgeSocket;
  return trial;
}

}  // namespace corral::verify
