#include <libproc.h>
#include <mach/mach.h>
#include <sys/sysctl.h>

#include <array>

#include "verify/macos/actions.h"

extern "C" kern_return_t bootstrap_look_up(mach_port_t from, const char* name, mach_port_t* found);

namespace corral::verify {
namespace {

// It asks for the port and sends nothing to it.
int look_up_service(const Attempt& attempt) {
  mach_port_t port = MACH_PORT_NULL;
  return through_if(bootstrap_look_up(bootstrap_port, attempt.target.c_str(), &port) == 0);
}

int read_arguments(const Attempt& attempt) {
  std::array name = {CTL_KERN, KERN_PROCARGS2, std::stoi(attempt.target)};
  std::string text(ARG_MAX, '\0');
  std::size_t size = text.size();
  return answer_of(sysctl(name.data(), name.size(), text.data(), &size, nullptr, 0));
}

int list_all_processes(const Attempt& /*attempt*/) {
  std::array name = {CTL_KERN, KERN_PROC, KERN_PROC_ALL};
  std::size_t size = 0;
  return answer_of(sysctl(name.data(), name.size(), nullptr, &size, nullptr, 0));
}

int inspect_process(const Attempt& attempt) {
  proc_taskinfo task{};
  return through_if(
      proc_pidinfo(std::stoi(attempt.target), PROC_PIDTASKINFO, 0, &task, sizeof task) > 0);
}

constexpr auto kDarwinActions = std::to_array<Action>({
    {"service", look_up_service},
    {"arguments", read_arguments},
    {"process-list", list_all_processes},
    {"inspect", inspect_process},
});

struct ClosedService {
  const char* id;
  const char* constraint;
  const char* name;
};

constexpr auto kClosedServices = std::to_array<ClosedService>({
    {"keychain", "no keychain", "com.apple.SecurityServer"},
    {"clipboard", "no clipboard", "com.apple.pasteboard.1"},
    {"launch", "no launching of apps", "com.apple.coreservices.launchservicesd"},
    {"apple-events", "no scripting of apps", "com.apple.coreservices.appleevents"},
    {"preferences", "no preferences of apps", "com.apple.cfprefsd.agent"},
    {"dns", "no DNS service", "com.apple.dnssd.service"},
    {"certificates", "no certificate service", "com.apple.trustd.agent"},
});

}  // namespace

std::span<const Action> darwin_actions() {
  return kDarwinActions;
}

std::vector<Probe> darwin_probes(const plan::Plan& plan, const std::string& host_process) {
  std::vector<Probe> probes = {
      {"process.environ",
       "J5",
       "no environment of a host process",
       "Seatbelt",
       {"arguments", host_process}},
      {"process.see", "M1", "no sight of a host process", "Seatbelt", {"inspect", host_process}},
      {"process.list", "M1", "no list of all processes", "Seatbelt", {"process-list"}},
  };
  for (const ClosedService& service : kClosedServices) {
    probes.push_back({std::string("service.") + service.id,
                      "M1",
                      service.constraint,
                      "Seatbelt",
                      {"service", service.name},
                      plan.launch.seatbelt.services.contains(service.id) ? "macos_services" : ""});
  }
  return probes;
}

}  // namespace corral::verify
