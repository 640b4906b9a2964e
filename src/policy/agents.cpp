#include "policy/agents.h"

#include <fmt/format.h>

#include <algorithm>

namespace corral::policy {
namespace {

std::optional<Setting<std::string>> own_profile(std::string_view name, const AgentLookup& lookup) {
  const bool is_name = !name.empty() && name.find('/') == std::string_view::npos;
  return is_name && lookup.own_profile ? lookup.own_profile(name) : std::nullopt;
}

void check_hosts(const AgentProfile& profile, const Origin& file) {
  const auto lacks_hosts = [](const AgentKey& key) { return key.hosts.empty(); };
  if (!profile.api_hosts.empty() ||
      (!profile.keys.empty() && std::ranges::none_of(profile.keys, lacks_hosts))) {
    return;
  }
  throw error_at(file, "this profile names no host for the agent or for one of its keys",
                 {{"add", "api_hosts: [api.example.com]"}});
}

}  // namespace

Names agent_names() {
  Names names;
  for (const EmbeddedFile& file : agent_profiles()) names.push_back(file.name);
  return names;
}

bool has_profile(std::string_view name) {
  return std::ranges::count(agent_profiles(), name, &EmbeddedFile::name) > 0;
}

std::string agent_for_program(std::string_view name, const AgentLookup& lookup) {
  if (has_profile(name) || own_profile(name, lookup)) return std::string(name);
  // Searched as text, so that a launch of any other command parses no profile.
  const std::string line = fmt::format("\nprogram: {}\n", name);
  for (const EmbeddedFile& file : agent_profiles()) {
    if (file.text.find(line) != std::string_view::npos) return std::string(file.name);
  }
  return {};
}

void check_agent(const Setting<std::string>& name, const AgentLookup& lookup) {
  if (has_profile(name.value) || own_profile(name.value, lookup)) return;
  throw error_at(
      name.origin, "unknown agent " + in_quotes(name.value),
      {suggest(name.value, agent_names()), {"or write", "~/.config/corral/agents/NAME.yaml"}});
}

AgentProfile read_agent_profile(const Setting<std::string>& name, const AgentLookup& lookup) {
  check_agent(name, lookup);
  AgentProfile profile{.name = name.value,
                       .program = name.value,
                       .origin = {Origin::Layer::Agent, "agent " + name.value, 0, 1}};
  for (const EmbeddedFile& file : agent_profiles()) {
    if (file.name == name.value) extend_profile(profile, parse_document(file.text, profile.origin));
  }
  if (const auto own = own_profile(name.value, lookup)) {
    extend_profile(profile, parse_document(own->value, own->origin));
    check_hosts(profile, own->origin);
  }
  return profile;
}

}  // namespace corral::policy
