#include <unistd.h>

#include <optional>
#include <utility>

#include "base/test_switches.h"
#include "cli/clones.h"
#include "cli/commands.h"
#include "cli/outcome_report.h"
#include "cli/project_presets.h"
#include "cli/request.h"
#include "cli/signing_offer.h"
#include "host/platform.h"
#include "network/dialer/gateway_link.h"
#include "network/secrets/broker_link.h"
#include "run/editor/editor_bridge.h"
#include "run/held_report.h"
#include "run/image/provide.h"
#include "run/prepare/make_plan.h"
#include "run/supervise.h"
#include "terminal/detach/detach.h"

namespace corral::cli {
namespace {

plan::Plan plan_request(const Request& request) {
  plan::Invocation invocation{request.name, request.console != nullptr, request.yes,
                              request.terminal};
  invocation.resumed_review = request.resumed_review;
  invocation.is_interactive = isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0;
  return with_error_code(ErrorCode::Unenforceable, [&] {
    return run::make_plan(request.policy, request.locations, request.command,
                          host::native_platform(), invocation);
  });
}

Request with_image(Request request) {
  with_error_code(ErrorCode::Launch,
                  [&] { run::provide_image(request.policy, request.locations, request.quiet); });
  if (request.creation != nullptr && !request.policy.stored_image.value().set_up.empty()) {
    request.policy.remarks.push_back(
        {"a sandbox with no command runs no postCreateCommand; to run it: corral exec RUN -- "
         "/run/corral/set-up true",
         true});
  }
  return request;
}

int run_request(const Request& request) {
  if (request.clone) return run_in_clone(request, run_request);
  if (request.policy.image && !request.policy.stored_image &&
      host::native_platform() == host::Platform::Linux) {
    return run_request(with_image(request));
  }
  end_stage("supervisor: read flags and policy");
  // TLS may be intercepted in these runs, and the gateway and the broker can load while the plan is
  // made.
  std::optional<network::StartedGateway> gateway;
  if ((request.policy.agent || !request.name.empty() || request.console != nullptr) &&
      !request.policy.network.closed && access(request.locations.gateway.c_str(), X_OK) == 0) {
    with_error_code(ErrorCode::Network, [&] { gateway.emplace(request.locations.gateway, true); });
  }
  const auto broker = with_error_code(ErrorCode::Network, [&] {
    return gateway && request.policy.agent ? network::BrokerProcess::hold(request.locations)
                                           : nullptr;
  });
  plan::Plan plan = plan_request(request);
  if (offer_signing(request, plan)) {
    Request signing = request;
    apply_signing_answer(signing);
    plan = plan_request(signing);
  }
  return run::supervise(std::move(plan), {.quiet = request.quiet,
                                          .on_record = request.on_record,
                                          .console = request.console,
                                          .gateway = gateway ? &*gateway : nullptr,
                                          .editor = request.editor.get(),
                                          .creation = request.creation,
                                          .policy = &request.policy});
}

}  // namespace

int run_command(Request request) {
  if (request.may_offer && !request.clone) offer_presets(request);
  if (std::exchange(request.detach, false)) {
    if (request.clone) request.clone->clone.reset();  // its lock would not outlast the detaching
    if (request.editor) request.editor->close_port();
    request.terminal = run::name_own_terminal();
    const auto run = [&](const Channel& console) {
      request.console = &console;
      return run_request(request);
    };
    return terminal::detach(run, request.quiet);
  }
  return run_request(request);
}

int run_main(const Words& words) {
  const Arguments arguments = parse_arguments({.synopsis = "corral run [FLAGS] -- COMMAND...",
                                               .summary = "Run a command in the sandbox.",
                                               .flags = run_flags(),
                                               .takes_command = true},
                                              words);
  if (arguments.operands.empty() || arguments.operands.front().empty()) {
    throw Error("there is no command to run",
                {{"name one", "corral run -- make test"}, {"or start a shell", "corral shell"}});
  }
  return run_and_report(arguments, arguments.operands);
}

int shell_main(const Words& words) {
  return run_and_report(parse_arguments({.synopsis = "corral shell [FLAGS]",
                                         .summary = "Start a shell in the sandbox.",
                                         .flags = run_flags()},
                                        words),
                        {});
}

}  // namespace corral::cli
