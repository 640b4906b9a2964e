#include "verify/verify.h"

#include <unistd.h>

#include "base/fd.h"
#include "cli/commands.h"
#include "run/image/provide.h"

namespace corral::cli {

int verify_main(const Words& words) {
  Request request = make_request(parse_arguments(
      {.synopsis = "corral verify [FLAGS]",
       .summary = "Try to break out of real sandboxes under this policy. A breach exits with 1.",
       .flags = run_flags()},
      words));
  run::provide_image(request.policy, request.locations, request.quiet);
  if (request.policy.stored_image) request.policy.stored_image->set_up.clear();
  const verify::Verification verification = verify::verify(request.policy, request.locations);
  write_all(STDOUT_FILENO,
            request.json ? verify::as_json(verification) : verify::as_table(verification));
  return verification.count(verify::Result::Breached) > 0 ? 1 : 0;
}

}  // namespace corral::cli
