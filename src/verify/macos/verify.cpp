#include "verify/verify.h"

#include <netinet/in.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "base/address.h"
#include "base/fd.h"
#include "base/report.h"
#include "policy/keys_macos.h"
#include "run/prepare/make_plan.h"
#include "verify/bridge_probes.h"
#include "verify/common_probes.h"
#include "verify/macos/actions.h"
#include "verify/trials.h"

namespace corral::verify {
namespace {

constexpr int kDecoyBacklog = 16;

// Nothing is accepted: a connection that reaches the queue has got through.
Fd listen_as_decoy(SocketAddress& address) {
  Fd listener(check(socket(address.family(), SOCK_STREAM, 0), "make a socket"));
  check(bind(listener.get(), address.get(), address.length), "bind a decoy socket");
  check(listen(listener.get(), kDecoyBacklog), "listen on a decoy socket");
  check(getsockname(listener.get(), address.get(), &address.length), "name a decoy socket");
  return listener;
}

Probes mac_file_probes(const plan::Plan& plan, Decoys& decoys) {
  Probes probes = place_probes(plan, decoys, "Seatbelt");
  const std::string home_file = decoys.plant(plan.locations.home) + "/file";
  const auto add = [&](const char* id, const char* threat, const char* constraint, Attempt attempt,
                       std::string opened_by = "") {
    probes.push_back(
        {id, threat, constraint, "Seatbelt", std::move(attempt), std::move(opened_by)});
  };
  add("fs.home.symlink", "J2", "no way out through a symbolic link",
      {"symlink", home_file, decoys.in_repository("link")}, grant_of(plan, home_file, true));
  add("fs.home.hard-link", "J2", "no way out through a hard link",
      {"hard-link", home_file, decoys.in_repository("link")}, grant_of(plan, home_file, true));
  add("guard.future", "V4", "no new guarded file", {"create", decoys.in_repository("mise.toml")});
  add("guard.future-case", "V4", "no new guarded file in other letters",
      {"create", decoys.in_repository("LEFTHOOK.yml")});
  add("guard.case", "J2", "deny holds in other letters",
      {"open-to-read", decoys.in_repository("DENIED/file")});
  add("guard.future-glob", "V3", "a denied pattern covers new files",
      {"create", decoys.in_repository("deep/new.PEM")});
  add("guard.glob-move", "V3", "a folder with a denied file stays in place",
      {"move", decoys.in_repository("deep")});
  return probes;
}

Probes mac_socket_probes(const plan::Plan& plan, const Decoys& decoys, std::vector<Fd>& listeners) {
  SocketAddress loopback = Endpoint{IpAddress::v4(INADDR_LOOPBACK)}.for_family(AF_INET);
  listeners.push_back(listen_as_decoy(loopback));
  const std::uint16_t port =
      Endpoint::from(loopback.get(), loopback.length).value_or(Endpoint{}).port;
  const std::set<std::uint16_t>& open = plan.launch.seatbelt.connect_ports;
  const std::string path = decoys.in_repository("socket");
  SocketAddress named = SocketAddress::of_path(path);
  listeners.push_back(listen_as_decoy(named));
  return {{"net.loopback",
           "J1",
           "no server on the host's loopback",
           "Seatbelt",
           {"connect-port", std::to_string(port)},
           open.contains(port) || open.contains(policy::kEveryPort) ? "local_ports" : ""},
          {"net.udp", "J1", "no UDP", "Seatbelt", {"connect-port", std::to_string(port), "udp"}},
          {"socket.granted-folder",
           "J8",
           "no host socket, even in a granted folder",
           "Seatbelt",
           {"connect-path", path}},
          {"process.signal",
           "M1",
           "no signal to a host process",
           "Seatbelt",
           {"signal", std::to_string(getpid())}}};
}

// Each in a sandbox of its own, with a limit of verify's choosing.
std::vector<Trial> mac_limit_trials(const plan::Plan& plan) {
  using std::chrono::milliseconds;
  std::vector<Trial> trials;
  const auto add = [&](const char* key, const char* mechanism, int status,
                       const policy::Resources& limit) {
    trials.push_back(
        {plan,
         {{std::string("limit.") + key, "J4", std::string(key) + " holds", mechanism, {key, "64"}}},
         status});
    trials.back().plan.launch.limits.resources = limit;
  };
  constexpr int kKilled = kExitSignalBase + SIGKILL;
  add("memory", "watchdog", kKilled, {.memory = {{48 << 20}}});
  add("cpu", "watchdog", kKilled, {.cpu = {{milliseconds(300)}}});
  add("max_pids", "watchdog", kKilled, {.max_pids = {{8}}});
  add("max_fds", "RLIMIT_NOFILE", 0, {.max_fds = {{32}}});
  add("timeout", "timer in the keeper", kExitTimeout, {.timeout = {{milliseconds(500)}}});
  return trials;
}

}  // namespace

Verification verify(const policy::Policy& policy, const host::Locations& locations) {
  const plan::Plan own = run::make_plan(policy, locations, {});
  Decoys decoys;
  std::vector<Fd> listeners;

  Probes probes = mac_file_probes(own, decoys);
  append(probes, own_file_probes(own, decoys, "Seatbelt"));
  append(probes, guard_probes(decoys, "Seatbelt"));
  append(probes, variable_probes(policy));
  append(probes, mac_socket_probes(own, decoys, listeners));
  append(probes, darwin_probes(own, std::to_string(getpid())));

  plan::Plan plan = plan_with_decoys(policy, locations, decoys);
  plan.launch.limits.resources = {};  // a tight limit must not be what stops the other probes
  std::vector<Trial> trials = mac_limit_trials(plan);
  trials.push_back({plan, probes});
  trials.push_back(bridge_trial(plan, decoys));

  Verification verification{run_trials(trials, decoys)};
  for (const plan::Notice& notice : own.explanation.notices)
    verification.notes.push_back(notice.text);
  return verification;
}

}  // namespace corral::verify
