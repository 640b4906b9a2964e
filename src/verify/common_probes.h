#pragma once

// The probes that every back end has. Each function plants the decoys that its probes need.

#include <csignal>
#include <string>
#include <vector>

#include "verify/decoys.h"
#include "verify/probe.h"

namespace corral {

using Probes = std::vector<Probe>;

// One of the host's folders, with a decoy folder planted in it.
void add_place(Probes& probes, const Plan& plan, const std::string& id, const std::string& name,
               const std::string& folder, const std::string& mechanism);

// The home, /tmp, /var/tmp and the project.
Probes place_probes(const Plan& plan, Decoys& decoys, const std::string& mechanism);
Probes own_file_probes(const Plan& plan, Decoys& decoys, const std::string& mechanism);
Probes guard_probes(const Decoys& decoys, const std::string& mechanism);
Probes variable_probes(const Policy& policy);

Plan plan_with_decoys(Policy policy, const Places& places, Decoys& decoys);

// The rule that shows a path of the host, or lets it be changed. Empty if none does.
std::string grant_of(const Plan& plan, const std::string& path, bool to_write);

// Ctrl-C and its like take effect once the decoys are gone.
class DeferredSignals {
 public:
  DeferredSignals() {
    sigset_t ending;
    sigemptyset(&ending);
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE}) sigaddset(&ending, number);
    sigprocmask(SIG_BLOCK, &ending, &before_);
  }
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals() { sigprocmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace corral
