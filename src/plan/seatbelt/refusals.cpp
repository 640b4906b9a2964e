#include <fmt/format.h>

#include "plan/seatbelt/plan.h"

namespace corral::plan {
namespace {

[[noreturn]] void refuse_on_macos(const policy::Origin& origin, std::string_view what,
                                  std::string_view why, std::string instead) {
  throw policy::error_at(
      origin, fmt::format("{} cannot be enforced on macOS: {}", what, why),
      {{"leave it out", std::move(instead)}, {"or", "run corral in a Linux virtual machine"}});
}

}  // namespace

void refuse_beyond_macos(const policy::Policy& policy) {
  if (policy.sudo.value) {
    refuse_on_macos(policy.sudo.origin, "sudo", "it has no user namespaces and no overlays",
                    "install the packages on the host first");
  }
  if (policy.runtime.value != policy::Runtime::Native) {
    refuse_on_macos(policy.runtime.origin, "this runtime", "gVisor runs only on Linux",
                    "--runtime native");
  }
  if (policy.containers.value) {
    refuse_on_macos(policy.containers.origin, "a policy for containers",
                    "they run in a virtual machine, beyond Seatbelt's reach",
                    "start the containers outside, and pass --allow localhost:PORT");
  }
  if (policy.image) {
    refuse_on_macos(policy.image->origin, "an image", "it cannot run a Linux image's programs",
                    "install the tools on the host");
  }
  if (policy.trace.value) {
    refuse_on_macos(policy.trace.origin, "tracing", "it tells only of what it denies",
                    "corral log --denied shows that");
  }
  if (const auto& cpus = policy.resources.cpus) {
    refuse_on_macos(cpus->origin, "cpus", "it cannot keep a process to some cores",
                    "--cpu TIME limits CPU time");
  }
  if (const auto& disk = policy.resources.disk) {
    refuse_on_macos(disk->origin, "disk", "it has no file system that a user can cap",
                    "keep the project on an APFS volume with a quota");
  }
  if (policy.nested.value) {
    refuse_on_macos(policy.nested.origin, "--nested", "Seatbelt sandboxes do not nest",
                    "turn the inner one off, as with swift build --disable-sandbox");
  }
  if (policy.gpu.value) {
    refuse_on_macos(policy.gpu.origin, "--gpu",
                    "Metal needs services that the profile keeps closed",
                    "serve the model outside, and pass --allow localhost:PORT");
  }
}

}  // namespace corral::plan
