#include <algorithm>

#include "policy/compose.h"
#include "policy/github.h"

namespace corral {
namespace {

template <typename Item>
void append(std::vector<Item>& list, const std::vector<Item>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

template <typename Value>
void append_new(std::vector<Setting<Value>>& list, const std::vector<Setting<Value>>& more) {
  list.insert(list.begin(), more.begin(), more.end());  // first, so that the later origin is kept
  std::ranges::stable_sort(list, {}, &Setting<Value>::value);
  const auto same = [](const auto& one, const auto& other) { return one.value == other.value; };
  list.erase(std::unique(list.begin(), list.end(), same), list.end());
}

template <typename Value>
void replace_if_set(std::optional<Value>& value, const std::optional<Value>& later) {
  if (later) value = later;
}

Layer default_layer() {
  Layer layer;
  for (const char* name :
       {"HOME", "PATH", "TERM", "COLORTERM", "LANG", "LC_*", "TZ", "USER", "SHELL"}) {
    layer.env.pass.push_back({name});
  }
  return layer;
}

// Denials stay: starting from nothing must not uncover what a lower layer hid.
void drop_grants(Layer& all, const Setting<Sections>& cleared) {
  if (cleared.value[kFsSection]) {
    std::erase_if(all.fs.rules,
                  [](const FileRule& rule) { return rule.access < Access::DenyWrite; });
    all.fs.project_replaced = cleared.origin;
    all.fs.start_folder.reset();
  }
  if (cleared.value[kNetworkSection]) {
    all.network.allow.clear();
    if (all.isolation && all.isolation->value == Isolation::Network) all.isolation.reset();
  }
  if (cleared.value[kEnvSection]) all.env = {.whole_list = cleared.origin};
  if (cleared.value[kOtherSection]) {
    all.sockets.clear();
    all.devices.clear();
    all.secrets.clear();
    all.publish.clear();
    all.local_ports.clear();
    all.macos_services.clear();
  }
}

void merge_fs(FilePolicy& all, const FilePolicy& later) {
  append(all.rules, later.rules);
  replace_if_set(all.project_replaced, later.project_replaced);
  replace_if_set(all.start_folder, later.start_folder);
}

void merge_network(NetworkPolicy& all, const NetworkPolicy& later) {
  append(all.allow, later.allow);
  append(all.deny, later.deny);
  if (later.closed) {
    all.closed = later.closed;
    all.allow.clear();
  }
}

void merge_env(EnvPolicy& all, const EnvPolicy& later) {
  if (later.whole_list) {
    all.whole_list = later.whole_list;
    all.pass.clear();
  }
  append(all.pass, later.pass);
  append(all.withheld, later.withheld);
  for (const Setting<std::string>& name : later.pass) all.set.erase(name.value);
  for (const auto& [name, value] : later.set) all.set[name] = value;
}

void merge_secrets(std::vector<Secret>& all, const std::vector<Secret>& later) {
  std::erase_if(all, [&](const Secret& secret) {
    return std::ranges::count(later, secret.name, &Secret::name) > 0;
  });
  append(all, later);
}

void merge_layer(Layer& all, const Layer& later) {
  drop_grants(all, later.cleared);
  merge_fs(all.fs, later.fs);
  merge_network(all.network, later.network);
  merge_env(all.env, later.env);
  merge_secrets(all.secrets, later.secrets);
  merge_github(all.github, later.github);
  append(all.remarks, later.remarks);
  for_each_limit([&](std::string_view /*key*/, auto limit) {
    replace_if_set(all.resources.*limit, later.resources.*limit);
  });
  replace_if_set(all.packages.scripts, later.packages.scripts);
  replace_if_set(all.packages.min_age, later.packages.min_age);
  replace_if_set(all.isolation, later.isolation);
  replace_if_set(all.workspace, later.workspace);
  replace_if_set(all.scan, later.scan);
  replace_if_set(all.agent, later.agent);
  replace_if_set(all.skip_permissions, later.skip_permissions);
  if (later.agent_settings.contains("")) all.agent_settings.clear();
  for (const auto& [agent, file] : later.agent_settings) all.agent_settings[agent] = file;
  replace_if_set(all.audit, later.audit);
  replace_if_set(all.shell, later.shell);
  replace_if_set(all.trace, later.trace);
  replace_if_set(all.sudo, later.sudo);
  replace_if_set(all.runtime, later.runtime);
  append_new(all.sockets, later.sockets);
  append_new(all.devices, later.devices);
  append_new(all.publish, later.publish);
  append_new(all.local_ports, later.local_ports);
  append_new(all.macos_services, later.macos_services);
  for (const auto option : {&Layer::gpu, &Layer::nested, &Layer::ask}) {
    if ((later.*option).value) all.*option = later.*option;
  }
}

}  // namespace

Layer merge_layers(std::span<const Layer> layers) {
  Layer all = default_layer();
  for (const Layer& layer : layers) merge_layer(all, layer);
  return all;
}

}  // namespace corral
