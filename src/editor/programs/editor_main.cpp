// corral-editor acp | claude | ide                  a confined filter
// corral-editor find | dial FOLDER PROJECT PORT     reads the editors' lock files, and exits

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "base/children.h"
#include "base/error.h"
#include "editor/filter/acp_filter.h"
#include "editor/filter/claude_stream.h"
#include "editor/lock_files.h"
#include "editor/websocket.h"
#include "network/gateway/platform.h"

namespace corral::editor {
namespace {

constexpr unsigned kSecondsToDial = 10;
constexpr std::size_t kNameBytes = 64;

// Answers with the editor's name, and for `dial` with a socket on which it has sent the token.
void reach_editor(const std::vector<std::string>& words, const Supervisor& supervisor) {
  alarm(kSecondsToDial);
  const std::optional<OpenEditor> editor = connect_to_editor(words[1], words[2], words[3]);
  if (!editor) return supervisor.tell({Report::Kind::Refused});
  const int socket = editor->socket.get();
  if (words[0] == kDialRole && !write_all(socket, upgrade_request(editor->port, editor->token)))
    throw_errno("greet the editor");
  const std::string name = editor->name.empty() ? "IDE" : editor->name.substr(0, kNameBytes);
  supervisor.tell({.kind = Report::Kind::Ready, .reason = name}, std::array{socket});
}

bool is_same_pass(std::string_view given, std::string_view pass) {
  int difference = given.size() == pass.size() && !pass.empty() ? 0 : 1;
  for (std::size_t at = 0; at < given.size() && at < pass.size(); ++at)
    difference |= given[at] ^ pass[at];
  return difference == 0;
}

// Any user of the machine can reach the port, so the run has a pass of its own.
void filter_ide(Supervisor& supervisor, std::string_view pass) {
  Peer agent(Fd(kFromAgentFd), Peer::Framing::WebSocketClient);
  const auto request = agent.wait_for_head(protocol::HttpReader::Kind::Request);
  if (!request) return;
  const auto turn_away = [&](int status, const char* reason) {
    agent.send_bytes(protocol::own_response(status, supervisor.refuse("connect", "", reason)));
    agent.flush();
  };
  const std::string* given = request->find(kTokenHeader);
  const std::string* key = request->find("sec-websocket-key");
  if (given == nullptr || key == nullptr || !is_same_pass(*given, pass))
    return turn_away(403, "it lacks this run's token");
  Fd socket = supervisor.dial();
  if (!socket) return turn_away(502, "no editor has the project open");
  Peer editor(std::move(socket), Peer::Framing::WebSocketServer);
  const auto response = editor.wait_for_head(protocol::HttpReader::Kind::ResponseWithoutBody);
  if (!response || response->status != 101) return turn_away(502, "the editor turned it down");
  agent.send_bytes(upgrade_response(*key, request->find("sec-websocket-protocol") != nullptr));
  IdeTools tools(supervisor);
  relay(editor, agent, tools, supervisor, true);
}

template <typename Protocol>
void filter_lines(Supervisor& supervisor) {
  Peer editor{Fd(STDIN_FILENO), Fd(STDOUT_FILENO)};
  Peer agent{Fd(kFromAgentFd), Fd(kToAgentFd)};
  Protocol filter(supervisor);
  relay(editor, agent, filter, supervisor, false);
}

int run_role(const std::vector<std::string>& words) {
  struct stat status {};
  if (words.empty() || (fstat(kLinkFd, &status) < 0 ? errno == EBADF : !S_ISSOCK(status.st_mode)))
    throw Error("corral-editor is a part of corral, which starts it when it is needed");
  Channel link{Fd(kLinkFd)};
  std::signal(SIGPIPE, SIG_IGN);
  // The link stays open until the exit, so that the supervisor can tell that from a kill.
  static Supervisor supervisor(std::move(link));
  try {
    if (words.size() == 4) {
      reach_editor(words, supervisor);
      return 0;
    }
    const char* pass = std::getenv("PASS");
    network::confine_process();
    supervisor.tell({Report::Kind::Ready});
    if (words[0] == kIdeRole) filter_ide(supervisor, pass == nullptr ? "" : pass);
    if (words[0] == kAcpRole) filter_lines<AcpFilter>(supervisor);
    if (words[0] == kClaudeRole) filter_lines<ClaudeStream>(supervisor);
    return 0;
  } catch (const std::exception& error) {
    supervisor.tell({.kind = Report::Kind::Failed, .reason = error.what()});
    return 1;
  }
}

}  // namespace
}  // namespace corral::editor

int main(int count, char** words) {
  corral::exit_with([&] { return corral::editor::run_role({words + 1, words + count}); });
}
