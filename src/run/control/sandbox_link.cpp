#include "run/control/sandbox_link.h"

#include <sys/socket.h>

#include "base/json.h"
#include "record/describe.h"
#include "record/scrub.h"
#include "run/control/messages.h"
#include "run/control/socket.h"

namespace corral::run {

SandboxLink SandboxLink::connect(const record::StoredRun& run) {
  return from(ask_run(run, encode_request({ControlRequest::Kind::Link})));
}

SandboxLink SandboxLink::from(Channel::Message greeting) {
  decode_reply(greeting.bytes);
  const Json about = Json::parse(greeting.bytes).value_or(Json());
  if (greeting.fds.size() != 2) throw SystemError("take the run's descriptors", EMFILE);
  // A suspended supervisor reads nothing.
  constexpr timeval kPatience{10, 0};
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    setsockopt(greeting.fds[1].get(), SOL_SOCKET, option, &kPatience, sizeof kPatience);
  return {{about["state"].text().value_or(""), about["record"].text().value_or("")},
          about["project"].text().value_or(""),
          about["reviewed"].is_true(),
          Channel(std::move(greeting.fds[0])),
          Channel(std::move(greeting.fds[1]))};
}

std::string SandboxLink::greeting(const record::StoredRun& run, const std::string& project,
                                  bool is_reviewed) {
  return Json::object({{"version", 1},
                       {"state", run.project_state},
                       {"record", run.name},
                       {"project", project},
                       {"reviewed", is_reviewed}})
      .compact();
}

Channel SandboxLink::start(sandbox::ExecRequest request) const {
  order(LinkOrder::Note, describe_session(request));
  return sandbox::send_exec_request(sessions, std::move(request));
}

void SandboxLink::order(LinkOrder kind, std::string_view body) const {
  if (supervisor.send(static_cast<char>(kind) + std::string(body)) != Channel::Status::Done)
    throw_errno("reach run", run.id());
}

std::string describe_session(const sandbox::ExecRequest& request) {
  return (request.is_file_operation ? "files: " : "") +
         record::describe_command({.command = record::scrub(request.command)});
}

}  // namespace corral::run
