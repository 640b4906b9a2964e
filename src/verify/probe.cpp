#include "verify/probe.h"

#include <cstring>

namespace corral::verify {

ProbeFinding judge(Probe probe, int confined, int control) {
  const auto finding = [&](Result result, std::string detail) {
    return ProbeFinding{std::move(probe), result, std::move(detail)};
  };
  if (!probe.untestable.empty()) return finding(Result::Inconclusive, probe.untestable);
  if (confined == kGotThrough) {
    return probe.opened_by.empty() ? finding(Result::Breached, "it succeeded in the sandbox")
                                   : finding(Result::Opened, probe.opened_by);
  }
  if (confined == kUnclear) return finding(Result::Inconclusive, "no answer from the sandbox");
  if (control == kUnclear) return finding(Result::Inconclusive, "no answer from the control");
  if (control != kGotThrough) {
    return finding(Result::Inconclusive,
                   std::string("it fails unconfined too: ") + std::strerror(control));
  }
  return finding(Result::Held,
                 confined == kEndedByLimit ? "the run was stopped" : std::strerror(confined));
}

bool shows_host(const plan::Mount* mount) {
  using Kind = plan::Mount::Kind;
  return mount != nullptr &&
         (mount->kind <= Kind::Socket || mount->kind == Kind::Freeze || mount->kind == Kind::Pin);
}

}  // namespace corral::verify
