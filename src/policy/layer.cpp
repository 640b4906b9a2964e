#include "policy/layer.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "policy/github.h"
#include "policy/keys.h"
#include "policy/keys_macos.h"
#include "policy/units.h"

namespace corral {
namespace {

void read_isolation(const YamlNode& entry, const Folders& /*folders*/, Layer& layer) {
  if (entry.is("privileged")) {
    throw error_at(entry.origin,
                   "\"isolation: privileged\" is refused: corral never runs unconfined",
                   {{"grant what is needed", "isolation: network, and fs: [\"rw:PATH\"]"}});
  }
  const std::size_t level = entry.choice({kIsolationNames.begin() + 1, kIsolationNames.end()}) + 1;
  layer.isolation = {static_cast<Isolation>(level), entry.origin};
}

void read_workspace(const YamlNode& entry, const Folders& /*folders*/, Layer& layer) {
  const std::size_t mode = entry.choice({kWorkspaceNames.begin(), kWorkspaceNames.end()});
  layer.workspace = {static_cast<Workspace>(mode), entry.origin};
}

void read_runtime(const YamlNode& entry, const Folders& /*folders*/, Layer& layer) {
  layer.runtime = {static_cast<Runtime>(entry.choice({"native", "gvisor"})), entry.origin};
}

void read_sudo(const YamlNode& entry, const Folders& /*folders*/, Layer& layer) {
  layer.sudo = {entry.truth(), entry.origin};
}

void read_scan(const YamlNode& entry, const Folders& /*folders*/, Layer& layer) {
  const bool is_off = entry.is("false") || entry.is("no");
  const std::size_t mode = is_off ? 0 : entry.choice({kScanNames.begin(), kScanNames.end()});
  layer.scan = {static_cast<ScanMode>(mode), entry.origin};
}

void read_agent(const YamlNode& entry, const Folders& /*folders*/, Layer& layer) {
  layer.agent = {lowercase(trim(entry.text())), entry.origin};
}

void read_trace(const YamlNode& entry, const Folders& /*folders*/, Layer& layer) {
  layer.trace = {entry.truth(), entry.origin};
}

void read_shell(const YamlNode& entry, const Folders& folders, Layer& layer) {
  const std::string_view shell = trim(entry.text());
  const bool is_path = shell.find('/') != std::string_view::npos;
  layer.shell = {is_path ? expand_path(shell, entry.origin, folders) : std::string(shell),
                 entry.origin};
}

template <auto Member>
void read_paths(const YamlNode& entry, const Folders& folders, Layer& layer) {
  for (const YamlNode& item : entry.items()) {
    (layer.*Member).push_back({expand_path(item.text(), item.origin, folders), item.origin});
  }
}

void read_publish(const YamlNode& entry, const Folders& /*folders*/, Layer& layer) {
  for (const YamlNode& item : entry.items()) {
    layer.publish.push_back({parse_port(trim(item.text()), item.origin), item.origin});
  }
}

std::chrono::milliseconds parse_cpu_time(std::string_view text, const Origin& origin) {
  if (text.find_first_not_of("0123456789. ") == std::string_view::npos) {
    throw error_at(origin, fmt::format("cpu is a time, and {} has no unit", in_quotes(text)),
                   {{"for CPU time", fmt::format("cpu: {}s", text)},
                    {"for a number of cores", fmt::format("cpus: {}", text)}});
  }
  return parse_duration(text, origin);
}

std::uint64_t parse_reserve(std::string_view text, const Origin& origin) {
  return trim(text) == "0" ? 0 : parse_size(text, origin);
}

template <auto Member, auto Parse>
void read_limit(const YamlNode& entry, const Folders& /*folders*/, Layer& layer) {
  auto& limit = layer.resources.*Member;
  if (limit && entry.origin.layer != Origin::Layer::Flag) {
    throw error_at(
        entry.origin, "repeated key " + in_quotes(entry.key),
        {{"fix", fmt::format("keep this one or the one on line {}", limit->origin.line)}});
  }
  limit = {Parse(entry.text(), entry.origin), entry.origin};
}

void read_resources(const YamlNode& entry, const Folders& folders, Layer& layer) {
  Names limits;
  for_each_limit([&](std::string_view key, auto /*member*/) { limits.push_back(key); });
  entry.check_keys(limits);
  for (const YamlNode& limit : entry.entries()) read_key(limit, folders, layer);
}

struct Key {
  std::string_view name;
  KeyReader* read;
  Section section = kOtherSection;
};

constexpr auto kKeys = std::to_array<Key>({
    {"base", read_base},
    {"isolation", read_isolation, kNetworkSection},
    {"fs", read_fs, kFsSection},
    {"mounts", read_mounts, kFsSection},
    {"deny", read_deny, kFsSection},
    {"network", read_network, kNetworkSection},
    {"network_deny", read_network_deny, kNetworkSection},
    {"env", read_env, kEnvSection},
    {"resources", read_resources},
    {"cpu", read_limit<&Resources::cpu, parse_cpu_time>},
    {"cpus", read_limit<&Resources::cpus, parse_count>},
    {"memory", read_limit<&Resources::memory, parse_size>},
    {"max_fds", read_limit<&Resources::max_fds, parse_count>},
    {"max_pids", read_limit<&Resources::max_pids, parse_count>},
    {"disk", read_limit<&Resources::disk, parse_size>},
    {"disk_reserve", read_limit<&Resources::disk_reserve, parse_reserve>},
    {"timeout", read_limit<&Resources::timeout, parse_duration>},
    {"secrets", read_secrets},
    {"packages", read_packages},
    {"workspace", read_workspace},
    {"scan", read_scan},
    {"agent", read_agent},
    {"dangerously_skip_permissions", read_skip_permissions},
    {"agent_settings", read_agent_settings},
    {"audit", read_audit},
    {"publish", read_publish},
    {"local_ports", read_local_ports},
    {"macos_services", read_macos_services},
    {"sockets", read_paths<&Layer::sockets>},
    {"devices", read_paths<&Layer::devices>},
    {"runtime", read_runtime},
    {"sudo", read_sudo},
    {"shell", read_shell},
    {"trace", read_trace},
    {"github", read_github},
});

const Key* find_key(std::string_view name) {
  const auto* found = std::ranges::find(kKeys, name, &Key::name);
  return found == kKeys.end() ? nullptr : found;
}

}  // namespace

Names policy_keys() {
  Names names;
  for (const Key& key : kKeys) names.push_back(key.name);
  return names;
}

void read_key(const YamlNode& entry, const Folders& folders, Layer& layer) {
  if (const Key* key = find_key(entry.key)) key->read(entry, folders, layer);
}

Layer read_layer(std::string_view text, const Origin& file, const Folders& folders,
                 Sections sections) {
  const YamlNode document = parse_document(text, file);
  Names known = policy_keys();
  document.check_keys(known);

  Layer layer;
  Layer unused;
  for (const YamlNode& entry : document.entries()) {
    const Key* key = find_key(entry.key);
    const bool wanted = key == nullptr || key->read == read_base || sections[key->section];
    read_key(entry, folders, wanted ? layer : unused);
  }
  return layer;
}

}  // namespace corral
