#include "policy/widening.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "policy/github.h"
#include "policy/keys_macos.h"

namespace corral {
namespace {

using Widenings = std::vector<Setting<std::string>>;

std::string rule_in_words(const NetworkRule& rule) {
  std::string text = rule.text();
  if (!rule.preset.empty()) text += " (preset:" + rule.preset + ")";
  if (!rule.methods.empty()) text.append(" ").append(join(rule.methods, ","));
  if (!rule.paths.empty()) text.append(" ").append(join(rule.paths, " "));
  return rule.allow_private ? text + ", at a private address too" : text;
}

std::string secret_in_words(const Secret& secret) {
  constexpr std::array<std::string_view, 3> kSources = {"variable", "file",
                                                        "output on the host of"};
  std::vector<std::string> hosts(secret.hosts.size());
  std::ranges::transform(secret.hosts, hosts.begin(), &NetworkRule::text);
  std::vector<std::string> words(secret.words.size());
  std::ranges::transform(secret.words, words.begin(), shell_quote);
  return fmt::format("sends the {} {} to {}", kSources.at(static_cast<std::size_t>(secret.source)),
                     join(words, " "), join(hosts, ", "));
}

// `ro:` counts too: it shows what was absent.
void add_fs_widenings(const FilePolicy& fs, const Folders& folders, Widenings& found) {
  for (const FileRule& rule : fs.rules) {
    if (rule.access >= Access::DenyWrite) continue;
    found.push_back(
        {fmt::format("lets the sandbox {} {}", rule.access == Access::ReadWrite ? "write" : "read",
                     join_path(abbreviate(rule.path, folders.home), rule.glob)),
         rule.origin});
  }
  if (fs.project_replaced) found.push_back({"replaces the project's grant", *fs.project_replaced});
}

void add_env_widenings(const EnvPolicy& env, Widenings& found) {
  for (const auto& name : env.pass)
    found.push_back({"passes the variable " + name.value, name.origin});
  for (const auto& [name, value] : env.set) {
    found.push_back({fmt::format("sets {}={}", name, value.value), value.origin});
  }
  if (env.whole_list) found.push_back({"replaces the list of variables", *env.whole_list});
}

void add_system_widenings(const Layer& layer, const Layer& below, Widenings& found) {
  if (layer.sudo && layer.sudo->value) found.push_back({"turns sudo on", layer.sudo->origin});
  const Runtime earlier = below.runtime ? below.runtime->value : Runtime::Native;
  if (layer.runtime && layer.runtime->value != earlier) {
    found.push_back({"changes the runtime", layer.runtime->origin});
  }
}

void add_level_widenings(const Layer& layer, const Layer& below, Widenings& found) {
  if (const auto& level = layer.isolation) {
    const bool was_strict = below.isolation && below.isolation->value == Isolation::Strict;
    if (level->value == Isolation::Network) {
      found.push_back({"allows any public host", level->origin});
    } else if (level->value != Isolation::Strict && was_strict) {
      found.push_back({"lifts \"isolation: strict\"", level->origin});
    }
  }
  if (layer.workspace && below.workspace && layer.workspace->value < below.workspace->value) {
    found.push_back({"loosens the workspace", layer.workspace->origin});
  }
  if (layer.scan && below.scan && layer.scan->value < below.scan->value) {
    found.push_back({"loosens the scan for secrets", layer.scan->origin});
  }
  // Here the smaller figure is the wider one.
  const auto& reserve = layer.resources.disk_reserve;
  const auto& reserve_below = below.resources.disk_reserve;
  if (reserve && reserve->value < (reserve_below ? reserve_below->value : kMostReservedBytes)) {
    found.push_back({"lowers disk_reserve", reserve->origin});
  }
  for_each_limit([&](std::string_view key, auto member) {
    const auto& limit = layer.resources.*member;
    const auto& earlier = below.resources.*member;
    if (key != "disk_reserve" && limit && earlier && limit->value > earlier->value) {
      found.push_back({fmt::format("raises {} ({})", key, earlier->origin.text()), limit->origin});
    }
  });
}

void add_agent_widenings(const Layer& layer, const Layer& below, Widenings& found) {
  if (layer.skip_permissions && layer.skip_permissions->value) {
    found.push_back({"turns the agent's permission prompts off", layer.skip_permissions->origin});
  }
  for (const auto& [agent, file] : layer.agent_settings) {
    found.push_back({"gives the agent the settings in " + file.value, file.origin});
  }
  if (layer.audit && !layer.audit->value && below.audit && below.audit->value) {
    found.push_back({"turns the recording off", layer.audit->origin});
  }
}

void add_package_widenings(const PackagePolicy& own, const PackagePolicy& below, Widenings& found) {
  if (own.scripts && own.scripts->value && below.scripts && !below.scripts->value) {
    found.push_back({"turns install scripts back on", own.scripts->origin});
  }
  if (own.min_age && below.min_age && own.min_age->value < below.min_age->value) {
    found.push_back({"lowers the age that packages must have", own.min_age->origin});
  }
}

}  // namespace

Widenings find_widenings(const Layer& layer, const Layer& below, const Folders& folders) {
  Widenings found;
  const auto add = [&](std::string_view verb, const Setting<std::string>& setting) {
    found.push_back({fmt::format("{} {}", verb, setting.value), setting.origin});
  };
  add_fs_widenings(layer.fs, folders, found);
  add_env_widenings(layer.env, found);
  add_level_widenings(layer, below, found);
  add_package_widenings(layer.packages, below.packages, found);
  std::ranges::move(github_widenings(layer.github, below.github), std::back_inserter(found));
  add_system_widenings(layer, below, found);
  add_agent_widenings(layer, below, found);
  for (const Base& base : layer.bases) add("extends", base.name);
  for (const auto& rule : layer.network.allow) add("allows", {rule_in_words(rule), rule.origin});
  for (const auto& secret : layer.secrets)
    found.push_back({secret_in_words(secret), secret.origin});
  for (const auto& socket : layer.sockets) add("allows the socket", socket);
  for (const auto& device : layer.devices) add("allows the device", device);
  for (const auto& port : layer.publish)
    add("publishes port", {std::to_string(port.value), port.origin});
  for (const auto& port : layer.local_ports)
    add("on macOS, opens the loopback at", {port_in_words(port.value), port.origin});
  for (const auto& service : layer.macos_services) add("on macOS, opens the service", service);
  if (layer.agent) add("grants the hosts and keys of", *layer.agent);
  if (layer.trace && !layer.trace->value && below.trace && below.trace->value) {
    add("turns off", {"trace", layer.trace->origin});
  }
  if (layer.shell) add("sets the shell to", *layer.shell);
  std::ranges::stable_sort(found, {}, [](const auto& widening) { return widening.origin.line; });
  return found;
}

}  // namespace corral
