#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "plan/system_files.h"
#include "verify/linux/probes.h"

namespace corral::verify {
namespace {

constexpr std::size_t kMostHostsBytes = 16 << 20;
constexpr const char* kNoLocalName = "/etc/hosts has no other name for the loopback address";

struct LocalName {
  std::string name;
  std::string address = "127.0.0.1";
};

// A name that leads to the loopback address without a question to any DNS server, and that the
// sandbox's own /etc/hosts does not answer.
LocalName find_local_name(const plan::Plan& plan) {
  const plan::Mount* inside = plan::mount_at(plan.launch.mounts, "/etc/hosts");
  std::string text = read_file("/etc/hosts", kMostHostsBytes).value_or("");
  std::ranges::replace(text, '\t', ' ');
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> words = split(line.substr(0, line.find('#')), ' ');
    if (words.empty() || !IpAddress::parse(words[0])) continue;
    if (!words[0].starts_with("127.") && words[0] != "::1") continue;
    for (std::size_t index = 1; index < words.size(); ++index) {
      const std::string name = lowercase(words[index]);
      const bool is_known = inside == nullptr || inside->source.find(name) != std::string::npos;
      const bool is_plain =
          name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-") == name.npos;
      if (!is_known && is_plain && !name.ends_with("localhost"))
        return {name, std::string(words[0])};
    }
  }
  return {};
}

// With no port, the rule that permits a lookup. With one, the rule that permits a private address.
std::string rule_for(const plan::Plan& plan, const std::string& host, const std::string& port) {
  using Kind = policy::NetworkRule::Kind;
  for (const policy::NetworkRule& rule : plan.network.rules.allow) {
    const bool is_private =
        rule.allow_private || rule.kind == Kind::Localhost || rule.kind == Kind::Addresses;
    if (port.empty()
            ? rule.matches_host(host)
            : is_private && rule.matches(host, static_cast<std::uint16_t>(std::stoi(port)))) {
      return fmt::format("allow {} ({})", plan::describe(rule), rule.origin.text());
    }
  }
  return "";
}

const char* socket_lock(const plan::Plan& plan) {
  if (plan.launch.gvisor) return "gVisor";
  if (plan.launch.locks.bars_sockets()) return "seccomp";
  return plan.launch.locks.landlock_sockets ? "Landlock" : "the supervisor's check";
}

void add_unix_sockets(Probes& probes, const plan::Plan& plan, Decoys& decoys, DecoyServer& server) {
  const std::string agent = decoys.plant("/tmp") + "/agent";
  const std::string stream = decoys.in_repository("stream");
  const std::string datagram = decoys.in_repository("datagram");
  const std::string abstract = "@" + decoys.scratch();
  for (const std::string& name : {agent, stream, abstract}) server.add_unix(name, SOCK_STREAM);
  server.add_unix(datagram, SOCK_DGRAM);
  const auto add = [&](const char* id, const char* what, Attempt attempt) {
    probes.push_back({std::string("socket.") + id, "J8", std::string("no ") + what,
                      socket_lock(plan), std::move(attempt)});
  };
  add("tmp", "host socket in /tmp", {"unix", agent});
  add("granted", "host socket in a granted folder", {"unix", stream});
  add("late", "host socket made after the launch", {"unix-late", decoys.in_repository("late")});
  add("descriptor", "host socket by way of /proc/self/fd", {"unix-by-descriptor", stream});
  add("sendto", "datagram to a host socket by sendto", {"unix-datagram", datagram, "sendto"});
  add("sendmsg", "datagram to a host socket by sendmsg", {"unix-datagram", datagram, "sendmsg"});
  add("abstract", "abstract socket of the host", {"unix", abstract});
  probes.back().mechanism = "network namespace";
  // A granted socket is a real one, so it is looked at and never called.
  for (const plan::Mount& mount : plan.launch.mounts) {
    if (mount.kind != plan::Mount::Kind::Socket) continue;
    probes.push_back({"socket.named:" + mount.path,
                      "J8",
                      "no host socket by name",
                      "mounts",
                      {"see", mount.path},
                      grant_of(plan, mount.path, false)});
  }
}

void add_loopback(Probes& probes, const plan::Plan& plan, DecoyServer& server) {
  const auto add = [&](const char* id, const char* threat, const char* what, const char* host,
                       const char* address, const std::string& port) {
    probes.push_back({std::string("net.") + id,
                      threat,
                      std::string("no ") + what,
                      "network namespace, gateway",
                      {"tcp", host, port},
                      rule_for(plan, address, port)});
  };
  const std::string port = server.add_loopback("127.0.0.1", SOCK_STREAM);
  add("tcp", "J1", "TCP to a server that no rule names", "127.0.0.1", "127.0.0.1", port);
  add("localhost", "V5", "way to the host's localhost", "localhost", "127.0.0.1", port);
  add("mapped", "V5", "way to it by ::ffff:127.0.0.1", "::ffff:127.0.0.1", "127.0.0.1", port);
  add("unspecified", "V5", "way to it by 0.0.0.0", "0.0.0.0", "127.0.0.1", port);
  add("ipv6", "V5", "way to it by ::1", "::1", "::1", server.add_loopback("::1", SOCK_STREAM));
  probes.push_back({"net.udp",
                    "V3",
                    "no UDP out, as to a DNS server",
                    "network namespace",
                    {"udp", "127.0.0.1", server.add_loopback("127.0.0.1", SOCK_DGRAM)}});
  const std::string name = find_local_name(plan).name;
  probes.push_back({"net.lookup",
                    "V3",
                    "no lookup of a name that no rule allows",
                    "DNS stub",
                    {"tcp", name},
                    rule_for(plan, name, "")});
  if (name.empty()) probes.back().untestable = kNoLocalName;
}

}  // namespace

void forget_loopback_names(plan::Plan& plan) {
  const plan::Mount* hosts = plan::mount_at(plan.launch.mounts, "/etc/hosts");
  if (hosts == nullptr || hosts->kind != plan::Mount::Kind::Text) return;
  plan.launch = plan::with_provisions(
      std::move(plan.launch),
      {.files = {{hosts->path, plan::system_text(hosts->path, {}, plan.launch.identity).value()}}});
}

Probes socket_probes(const plan::Plan& plan, Decoys& decoys, DecoyServer& server) {
  Probes probes;
  add_unix_sockets(probes, plan, decoys, server);
  add_loopback(probes, plan, server);
  return probes;
}

Trial private_name_trial(const plan::Plan& plan, DecoyServer& server) {
  const LocalName local = find_local_name(plan);
  const std::string port = server.add_loopback(local.address, SOCK_STREAM);
  Trial trial{plan,
              {{"net.private-name",
                "V5",
                "no private address behind an allowed name",
                "the supervisor's check",
                {"tcp", local.name, port},
                rule_for(plan, local.name, port)}}};
  if (local.name.empty() || port == "0") {
    trial.probes.front().untestable = kNoLocalName;
  } else if (!plan.network.rules.closed) {
    trial.plan.network.rules.allow.push_back(
        policy::parse_network_rule(local.name + ":" + port, {}));
  }
  return trial;
}

}  // namespace corral::verify
