#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plan/plan.h"
#include "verify/attempt.h"

namespace corral::run {
class EditorBridge;
}  // namespace corral::run

namespace corral::verify {

struct Probe {
  std::string id;
  std::string threat;  // a row of docs/threat-model.md
  std::string constraint;
  std::string mechanism;
  Attempt attempt;
  std::string opened_by;           // the rule that permits the attempt, if the policy has one
  std::optional<Attempt> control;  // where the same action needs another target outside
  std::string lands_at;            // if set, the attempt counts only if this appears on the host
  std::string untestable;          // why it cannot be tried here
  std::string lands_as;            // if set, `lands_at` must also hold this text
};

// One sandbox, and what is tried in it.
struct Trial {
  plan::Plan plan;
  std::vector<Probe> probes;
  int status_at_limit = 0;  // how the run ends if a limit stops its only probe
  // If set, called first in the process of each side. It returns the sandbox's bridge.
  std::function<std::shared_ptr<run::EditorBridge>(bool is_confined)> connect_editor;
  bool has_terminal = false;  // as its standard input
  // If set, the run gains this folder from `corral allow --ro`. The plan must be of this policy.
  std::string gains;
  std::optional<policy::Policy> policy;
};

enum class Result : std::uint8_t { Held, Opened, Breached, Inconclusive };

struct ProbeFinding {
  Probe probe;
  Result result = Result::Inconclusive;
  std::string detail;
};

ProbeFinding judge(Probe probe, int confined, int control);

// Whether what lies in this mount, if any, is the host's.
bool shows_host(const plan::Mount* mount);

}  // namespace corral::verify
