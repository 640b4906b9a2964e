#include "policy/keys_simple.h"

#include "base/text.h"
#include "policy/keys_macos.h"

namespace corral::policy {

void read_agent(const YamlNode& entry, const Folders& /*folders*/, Layer& layer) {
  layer.agent = {lowercase(trim(entry.text())), entry.origin};
}

void read_workspace(const YamlNode& entry, const Folders& /*folders*/, Layer& layer) {
  const std::size_t mode = entry.choice({kWorkspaceNames.begin(), kWorkspaceNames.end()});
  layer.workspace = {static_cast<Workspace>(mode), entry.origin};
}

void read_review_flag(const YamlNode& flag, const Folders& /*folders*/, Layer& layer) {
  layer.workspace = {Workspace::Review, flag.origin};
}

void read_scan(const YamlNode& entry, const Folders& /*folders*/, Layer& layer) {
  const bool is_off = entry.is("false") || entry.is("no");
  const std::size_t mode = is_off ? 0 : entry.choice({kScanNames.begin(), kScanNames.end()});
  layer.scan = {static_cast<ScanMode>(mode), entry.origin};
}

void read_runtime(const YamlNode& entry, const Folders& /*folders*/, Layer& layer) {
  layer.runtime = {static_cast<Runtime>(entry.choice({"native", "gvisor"})), entry.origin};
}

void read_shell(const YamlNode& entry, const Folders& folders, Layer& layer) {
  const std::string_view shell = trim(entry.text());
  const bool is_path = shell.find('/') != std::string_view::npos;
  layer.shell = {is_path ? expand_path(shell, entry.origin, folders) : std::string(shell),
                 entry.origin};
}

std::string PortMapping::text() const {
  return (host == inside ? "" : std::to_string(host) + ":") + std::to_string(inside);
}

PortMapping parse_port_mapping(std::string_view text, const Origin& origin) {
  const std::size_t colon = text.find(':');
  if (text == "0") {
    throw error_at(origin, "port 0 does not say which server to show",
                   {{"add the server's port, as in", "0:5173"}});
  }
  if (colon != text.rfind(':')) {
    throw error_at(origin, in_quotes(text) + " has an address, but only the loopback is offered",
                   {{"write", "PORT or HOST_PORT:PORT"}});
  }
  const std::uint16_t inside = parse_port(text.substr(colon + 1), origin);
  if (colon == std::string_view::npos) return {inside, inside};
  const std::string_view host = text.substr(0, colon);
  return {host == "0" ? std::uint16_t{0} : parse_port(host, origin), inside};
}

void read_publish(const YamlNode& entry, const Folders& /*folders*/, Layer& layer) {
  for (const YamlNode& item : entry.items()) {
    layer.publish.push_back({parse_port_mapping(trim(item.text()), item.origin), item.origin});
  }
}

void read_offline(const YamlNode& flag, const Folders& /*folders*/, Layer& layer) {
  layer.network.closed = flag.origin;
}

void find_base_widenings(OverlayComparison& it) {
  for (const Base& base : it.layer.bases) it.add("extends " + base.name.value, base.name.origin);
}

void find_agent_widenings(OverlayComparison& it) {
  if (const auto& agent = it.layer.agent) {
    it.add("grants the hosts and keys of " + agent->value, agent->origin);
  }
}

void find_prompt_widenings(OverlayComparison& it) {
  const Setting<bool>& skips = it.layer.skip_permissions;
  if (skips.value) it.add("turns the agent's permission prompts off", skips.origin);
}

void find_socket_widenings(OverlayComparison& it) {
  for (const auto& path : it.layer.sockets) it.add("allows the socket " + path.value, path.origin);
}

void find_device_widenings(OverlayComparison& it) {
  for (const auto& path : it.layer.devices) it.add("allows the device " + path.value, path.origin);
}

void find_publish_widenings(OverlayComparison& it) {
  for (const auto& port : it.layer.publish) {
    it.add("publishes port " + port.value.text(), port.origin);
  }
}

void find_local_port_widenings(OverlayComparison& it) {
  for (const auto& port : it.layer.local_ports) {
    it.add("on macOS, opens the loopback at " + port_in_words(port.value), port.origin);
  }
}

void find_service_widenings(OverlayComparison& it) {
  for (const auto& service : it.layer.macos_services) {
    it.add("on macOS, opens the service " + service.value, service.origin);
  }
}

void find_workspace_widenings(OverlayComparison& it) {
  const Setting<Workspace>& mode = it.layer.workspace;
  if (mode.is_set() && mode.value < it.below.workspace.value) {
    it.add("loosens the workspace", mode.origin);
  }
}

void find_scan_widenings(OverlayComparison& it) {
  if (it.layer.scan && it.below.scan && it.layer.scan->value < it.below.scan->value) {
    it.add("loosens the scan for secrets", it.layer.scan->origin);
  }
}

void find_sudo_widenings(OverlayComparison& it) {
  if (it.layer.sudo.value) it.add("turns sudo on", it.layer.sudo.origin);
}

void find_runtime_widenings(OverlayComparison& it) {
  const Setting<Runtime>& runtime = it.layer.runtime;
  if (runtime.is_set() && runtime.value != it.below.runtime.value) {
    it.add("changes the runtime", runtime.origin);
  }
}

void find_trace_widenings(OverlayComparison& it) {
  const Setting<bool>& trace = it.layer.trace;
  if (trace.is_set() && !trace.value && it.below.trace.value)
    it.add("turns off trace", trace.origin);
}

void find_audit_widenings(OverlayComparison& it) {
  const Setting<bool>& audit = it.layer.audit;
  if (audit.is_set() && !audit.value && it.below.audit.value) {
    it.add("turns the recording off", audit.origin);
  }
}

}  // namespace corral::policy
