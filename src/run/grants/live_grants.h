#pragma once

#include <cstddef>
#include <optional>

#include "network/network.h"
#include "plan/grant.h"
#include "run/control/messages.h"
#include "run/guarding.h"
#include "run/hints/hints.h"
#include "workspace/scan/launch_scan.h"

namespace corral::run {

// A run's answers to `corral allow --ro`, `--rw` and `--publish`.
class LiveGrants {
 public:
  static constexpr std::size_t kMaxPaths = 64;

  struct Parts {
    const policy::Policy& policy;
    const plan::Plan& plan;
    const plan::LaunchSpec& launched;
    sandbox::Sandbox& sandbox;
    network::Network& network;
    Guarding& guarding;
    workspace::LaunchScan& scan;
    Hints& hints;
    record::EventSink& log;
  };

  explicit LiveGrants(const Parts& parts);

  // Logs the request, and throws to refuse it.
  GrantReply answer(const ControlRequest& request);

 private:
  GrantReply publish(const std::string& text);
  GrantReply add_path(const policy::FileRule& rule);
  [[nodiscard]] bool is_shown_already(const std::string& path, bool writable) const;
  [[nodiscard]] plan::Plan plan_wider(const policy::Policy& policy, const std::string& path,
                                      bool writable) const;
  GrantReply show(plan::Plan wider, const ResolvedPath& where, std::uint64_t began);

  Parts run_;
  policy::Policy policy_;  // with the paths that it has gained
  plan::LiveRoot root_;
  std::size_t paths_ = 0;
};

}  // namespace corral::run
