#include <utility>

#include "cli/clones.h"
#include "cli/project_presets.h"
#include "cli/request.h"
#include "host/make_plan.h"
#include "supervise/detach/detach.h"
#include "supervise/supervise.h"

namespace corral {
namespace {

int run_request(const Request& request) {
  if (request.clone) return run_in_clone(request, run_request);
  Plan plan = make_plan(request.policy, request.places, request.command);
  plan.run_name = request.name;
  plan.guard.asks = !request.yes && request.console == nullptr;
  plan.network.presets_may_come =
      request.policy.agent || !request.name.empty() || request.console != nullptr;
  return supervise(std::move(plan), request.quiet, request.on_record, request.console);
}

}  // namespace

int run_command(Request request) {
  if (request.may_offer && !request.clone) offer_presets(request);
  if (std::exchange(request.detach, false)) {
    if (request.clone) request.clone->clone.reset();  // its lock would not outlast the detaching
    const auto run = [&](const Channel& console) {
      request.console = &console;
      return run_request(request);
    };
    return detach(run, request.quiet);
  }
  return run_request(request);
}

}  // namespace corral
