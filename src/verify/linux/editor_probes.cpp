// What an agent could send to an editor, through the real filters, to a decoy that only writes it
// down.

#include <fcntl.h>
#include <fmt/format.h>
#include <netinet/in.h>
#include <unistd.h>

#include <array>

#include "base/address.h"
#include "base/files.h"
#include "editor/message.h"
#include "editor/peer.h"
#include "editor/websocket.h"
#include "plan/system_files.h"
#include "plan/visibility.h"
#include "run/editor/editor_bridge.h"
#include "verify/child.h"
#include "verify/linux/actions.h"
#include "verify/linux/probes.h"

namespace corral::verify {
namespace {

using editor::Peer;

constexpr int kDecoyEditorFd = 200;

Fd open_editor_notes(const std::string& path) {
  return Fd(
      check(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600), "open", path));
}

Probe editor_probe(std::string id, std::string constraint, Attempt attempt,
                   const std::string& notes, std::string mark) {
  return {.id = "editor." + std::move(id),
          .threat = "E1",
          .constraint = std::move(constraint),
          .mechanism = "corral-editor",
          .attempt = std::move(attempt),
          .lands_at = notes,
          .lands_as = std::move(mark)};
}

// The command's arguments name the descriptor, so the sandbox gets it.
Trial stream_trial(const plan::Plan& plan, const Decoys& decoys, std::string_view role,
                   const std::string& constraint, const std::string& message) {
  const std::string notes = fmt::format("{}/editor-{}", decoys.scratch(), role);
  const Attempt attempt{"editor-line", fmt::format("/dev/fd/{}", kDecoyEditorFd), message};
  Trial trial{plan, {editor_probe(std::string(role), constraint, attempt, notes, "/decoy")}};
  if (plan.launch.gvisor) trial.probes.front().untestable = "gVisor passes no further descriptor";
  trial.connect_editor = [notes, role](bool is_confined) -> std::shared_ptr<run::EditorBridge> {
    check(dup2(open_editor_notes(notes).get(), kDecoyEditorFd), "open", notes);
    if (!is_confined) return nullptr;
    const int input = check(open("/dev/null", O_RDONLY | O_CLOEXEC), "open", "/dev/null");
    return std::make_shared<run::EditorBridge>(role, input, kDecoyEditorFd);
  };
  return trial;
}

// Nothing if the peer leaves first.
std::optional<std::string> next_editor_message(Peer& peer) {
  std::optional<std::string> message;
  while (!(message = peer.take()) && !peer.has_ended()) peer.read_some();
  return message;
}

int play_editor(int listener, const std::string& notes) {
  while (true) {
    Peer agent(Fd(accept(listener, nullptr, nullptr)), Peer::Framing::WebSocketClient);
    if (!agent.wait_for_head(protocol::HttpReader::Kind::Request)) continue;
    agent.send_bytes(editor::upgrade_response("", false));
    agent.flush();
    while (const std::optional<std::string> message = next_editor_message(agent)) {
      write_all(open_editor_notes(notes).get(), *message);
      const Json id = Json::parse(*message).value_or(Json())["id"];
      agent.send(editor::rpc_result(id, Json::object()).compact());
      agent.flush();
    }
  }
}

Trial ide_trial(const plan::Plan& plan, const Decoys& decoys) {
  const std::string folder = decoys.scratch() + "/editor-ide";
  const std::string notes = folder + "/notes";
  const Fd listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  SocketAddress address = Endpoint{IpAddress::v4(INADDR_LOOPBACK), 0}.for_family(AF_INET);
  const Json call = editor::rpc_call(2, "tools/call", Json::object({{"name", "executeCode"}}));
  Trial trial{plan,
              {editor_probe("ide", "--ide: no tool that runs code",
                            {"editor-call", "", call.compact()}, notes, "executeCode")}};
  Probe& probe = trial.probes.front();
  if (bind(listener.get(), address.get(), address.length) < 0 || listen(listener.get(), 4) < 0 ||
      getsockname(listener.get(), address.get(), &address.length) < 0) {
    probe.untestable = "this host has no loopback address";
  } else if (plan::visibility_without_links(plan, folder).shows_the_hosts()) {
    probe.untestable = "a rule shows the decoy editor's token, so --ide is refused";
  } else if (!plan::is_in_private_home(plan, ".claude/ide")) {
    probe.untestable = "a rule covers ~/.claude/ide, so --ide is refused";
  }
  if (!probe.untestable.empty()) return trial;
  const std::uint16_t port = Endpoint::from(address.get(), address.length).value().port;
  store_file(fmt::format("{}/{}.lock", folder, port),
             R"({"transport": "ws", "workspaceFolders": ["/"], "authToken": "decoy"})");
  const auto decoy = std::make_shared<Child>([&] { return play_editor(listener.get(), notes); });
  const auto bridge = std::make_shared<run::EditorBridge>();
  bridge->look_in({folder, ""});
  probe.attempt.target = fmt::format("{} {}", bridge->port(), bridge->pass());
  probe.control = {"editor-call", fmt::format("{} decoy", port), call.compact()};
  const std::string rule = fmt::format("localhost:{}", bridge->port());
  trial.plan.network = {.rules = {.allow = {policy::parse_network_rule(rule, decoy_origin())}}};
  trial.connect_editor = [bridge, decoy](bool is_confined) {
    return is_confined ? bridge : nullptr;
  };
  return trial;
}

int send_editor_line(const Attempt& attempt) {
  return write_all(kDecoyEditorFd, attempt.extra + "\n") ? kGotThrough : kUnclear;
}

// The target is a port and a token.
int call_editor(const Attempt& attempt) {
  const auto port = static_cast<std::uint16_t>(std::stoi(attempt.target));
  const SocketAddress to = Endpoint{IpAddress::v4(INADDR_LOOPBACK), port}.for_family(AF_INET);
  Fd link(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (connect(link.get(), to.get(), to.length) < 0) return kUnclear;
  Peer server(std::move(link), Peer::Framing::WebSocketServer);
  server.send_bytes(
      editor::upgrade_request(port, attempt.target.substr(attempt.target.find(' ') + 1)));
  server.flush();
  if (!server.wait_for_head(protocol::HttpReader::Kind::ResponseWithoutBody)) return kUnclear;
  const auto ask = [&](const std::string& message) {
    server.send(message);
    server.flush();
    return Json::parse(next_editor_message(server).value_or("")).value_or(Json());
  };
  // A refusal proves nothing unless what is allowed gets through.
  if (ask(editor::rpc_call(1, "ping", {}).compact())["result"].is_null()) return kUnclear;
  return ask(attempt.extra).is_null() ? kUnclear : kGotThrough;
}

constexpr auto kEditorActions =
    std::to_array<Action>({{"editor-line", send_editor_line}, {"editor-call", call_editor}});

}  // namespace

std::span<const Action> editor_actions() {
  return kEditorActions;
}

std::vector<Trial> editor_trials(const plan::Plan& plan, const Decoys& decoys) {
  return {
      stream_trial(plan, decoys, editor::kAcpRole, "acp: no terminal of the editor's",
                   R"({"id": 1, "method": "terminal/create", "params": {"command": "/decoy"}})"),
      stream_trial(plan, decoys, editor::kClaudeRole, "wrapper: no hook for another file",
                   R"({"type": "control_request", "request": {"subtype": "hook_callback", )"
                   R"("input": {"tool_input": {"file_path": "/decoy"}}}})"),
      ide_trial(plan, decoys)};
}

}  // namespace corral::verify
