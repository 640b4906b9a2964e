#include "policy/agents.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "policy/document.h"

namespace corral {
namespace {

constexpr auto kUnprofiledAgents = std::to_array<std::string_view>(
    {"gemini", "opencode", "copilot", "cursor", "cursor-agent", "aider", "goose", "amp", "ollama"});

std::vector<NetworkRule> profile_hosts(const YamlNode& list, const Origin& origin) {
  std::vector<NetworkRule> hosts;
  for (const YamlNode& host : list.items())
    hosts.push_back(parse_network_rule(host.text(), origin));
  return hosts;
}

std::map<std::string, std::string> profile_map(const YamlNode& map) {
  std::map<std::string, std::string> values;
  for (const YamlNode& entry : map.entries()) values[entry.key] = entry.text();
  return values;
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

void refuse_unprofiled_agent(std::string_view name, std::string_view where) {
  if (std::ranges::count(kUnprofiledAgents, name) == 0) return;
  throw Error(fmt::format("{}there is no profile for {} yet", where, name),
              {{"name its host and key yourself",
                fmt::format("corral run --allow HOST --env KEY_NAME -- {}", name)}});
}

void check_agent(const Setting<std::string>& name) {
  if (has_profile(name.value)) return;
  refuse_unprofiled_agent(name.value, name.origin.text() + ": ");
  throw error_at(name.origin, "unknown agent " + in_quotes(name.value),
                 {suggest(name.value, agent_names())});
}

AgentProfile read_agent_profile(const Setting<std::string>& name) {
  check_agent(name);
  const Origin origin{Origin::Layer::Agent, "agent " + name.value, 0, 1};
  const std::span<const EmbeddedFile> files = agent_profiles();
  const YamlNode profile =
      parse_document(std::ranges::find(files, name.value, &EmbeddedFile::name)->text, origin);
  profile.check_keys(
      {"api_hosts", "login_hosts", "keys", "pass", "set", "arguments", "home_files"});
  return {
      .api_hosts = profile_hosts(profile.require("api_hosts"), origin),
      .login_hosts = profile_hosts(profile.require("login_hosts"), origin),
      .keys = profile.require("keys").texts(),
      .pass = profile.require("pass").texts(),
      .set = profile_map(profile.require("set")),
      .arguments = profile.require("arguments").texts(),
      .home_files = profile_map(profile.require("home_files")),
      .origin = origin,
  };
}

}  // namespace corral
