#include "verify/verify.h"

#include <unistd.h>

#include "base/fd.h"
#include "cli/commands.h"

namespace corral {

int verify_main(const Words& words) {
  const Request request = make_request(parse_arguments(
      {.synopsis = "corral verify [FLAGS]",
       .summary = "Try to break out of real sandboxes under this policy. A breach exits with 1.",
       .flags = run_flags()},
      words));
  const Verification verification = verify(request.policy, request.places);
  write_all(STDOUT_FILENO, request.json ? as_json(verification) : as_table(verification));
  return verification.count(Result::Breached) > 0 ? 1 : 0;
}

}  // namespace corral
