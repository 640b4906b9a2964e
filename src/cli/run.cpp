#include "cli/request.h"
#include "host/make_plan.h"
#include "supervise/supervise.h"

namespace corral {

int run_command(const Request& request) {
  return supervise(make_plan(request.policy, request.places, request.command), request.quiet);
}

}  // namespace corral
