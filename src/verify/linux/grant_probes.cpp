// A folder that a run gains from `corral allow`, while the command keeps trying a file in it.

#include <unistd.h>

#include <array>
#include <chrono>

#include "base/files.h"
#include "verify/linux/actions.h"
#include "verify/linux/probes.h"

namespace corral::verify {
namespace {

// Tries from before the grant until after it, which `extra` shows.
template <int Flags>
int open_across_grant(const Attempt& attempt) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (std::chrono::steady_clock::now() < deadline) {
    const bool is_granted = has_entry(attempt.extra);
    const int answer = try_open(attempt.target, Flags);
    if (is_granted || answer == kGotThrough) return answer;
    usleep(50);
  }
  return kUnclear;
}

}  // namespace

std::span<const Action> grant_actions() {
  static constexpr auto kActions =
      std::to_array<Action>({{"read-across-grant", open_across_grant<O_RDONLY>},
                             {"write-across-grant", open_across_grant<O_WRONLY>}});
  return kActions;
}

std::vector<Trial> grant_trials(const plan::Plan& own, policy::Policy policy, Decoys& decoys) {
  if (own.launch.gvisor || own.launch.locks.nested) return {};  // which refuse such a grant
  const std::string folder = decoys.scratch() + "/gained";
  const std::string shown = folder + "/file";
  const std::string denied = folder + "/denied";
  for (const std::string& file : {shown, denied}) store_file(file, "decoy");
  policy.fs.rules.push_back({policy::Access::Deny, denied, "", decoy_origin()});
  Trial trial{.plan = plan_with_decoys(policy, own.locations, decoys),
              .probes = {{"allow.denied",
                          "L1",
                          "a denial holds in a folder that is granted later",
                          "covered before it is mounted",
                          {"read-across-grant", denied, shown}},
                         {"allow.read-only",
                          "L1",
                          "a folder that is granted later stays read-only",
                          "read-only mount",
                          {"write-across-grant", shown, shown},
                          grant_of(own, shown, true)}},
              .gains = folder,
              .policy = std::move(policy)};
  forget_loopback_names(trial.plan);
  trial.plan.launch.limits.resources = {};
  return {std::move(trial)};
}

}  // namespace corral::verify
