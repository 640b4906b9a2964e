#include "policy/compose.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "policy/github.h"
#include "policy/glob.h"

namespace corral::policy {
namespace {

constexpr std::uint16_t kTlsPort = 443;

// The setting because of which no host is allowed that the user did not write.
using Restriction = std::optional<Setting<std::string>>;

Restriction find_restriction(const Policy& policy) {
  const Setting<Isolation>& isolation = policy.isolation;
  if (isolation.value == Isolation::Strict) return {{"isolation: strict", isolation.origin}};
  if (const std::optional<Origin>& closed = policy.network.closed) {
    return {{closed->layer == Origin::Layer::Flag ? "--offline" : "network: none", *closed}};
  }
  if (isolation.value == Isolation::Standard) return {{"isolation: standard", isolation.origin}};
  return std::nullopt;
}

// Drops what lower layers allowed. From its own layer on, a rule is a contradiction.
void apply_strict(Policy& policy) {
  const Origin& strict = policy.isolation.origin;
  const auto refuse_if_later = [&](const Origin& origin) {
    if (origin.rank < strict.rank) return;
    throw error_at(
        origin, fmt::format("\"isolation: strict\" ({}) allows no network", strict.text()),
        {{"fix", "remove this rule"}, {"or in " + strict.source, "isolation: standard"}});
  };
  for (const NetworkRule& rule : policy.network.allow) refuse_if_later(rule.origin);
  for (const Setting<PortMapping>& port : policy.publish) refuse_if_later(port.origin);
  for (const Secret& secret : policy.secrets) refuse_if_later(secret.origin);
  if (policy.ask.value) refuse_if_later(policy.ask.origin);
  policy.network.allow.clear();
  policy.publish.clear();
  policy.network.closed = strict;
}

void settle_network(Policy& policy) {
  NetworkPolicy& network = policy.network;
  const Origin& level = policy.isolation.origin;
  if (policy.isolation.value == Isolation::Strict) apply_strict(policy);
  if (policy.isolation.value == Isolation::Network &&
      (!network.closed || network.closed->rank < level.rank)) {
    network.allow.push_back(parse_network_rule("*", level));
  }
  if (network.closed && network.closed->layer == Origin::Layer::Flag) policy.ask = {};
  if (!network.allow.empty() || policy.ask.value) network.closed.reset();
}

// The first of `rules` that covers `host`, which may itself be a wildcard or a subnet.
const NetworkRule* covering(const std::vector<NetworkRule>& rules, const NetworkRule& host) {
  std::string name = host.name;
  if (host.kind == NetworkRule::Kind::Subdomains) name.insert(0, "*.");
  if (host.kind == NetworkRule::Kind::Addresses) name = host.subnet.address.text();
  const std::uint16_t port = host.ports.empty() ? kTlsPort : host.ports.front();
  const auto found = std::ranges::find_if(
      rules, [&](const NetworkRule& rule) { return rule.matches(name, port); });
  return found == rules.end() ? nullptr : &*found;
}

// Whether the host can be reached, once it is allowed if need be. A rule that the user wrote for
// it is left to decide alone, so its methods and paths are not widened.
bool imply_host(NetworkPolicy& network, const NetworkRule& host, const Restriction& restriction) {
  if (covering(network.deny, host) != nullptr) return false;
  const auto decides = [&](const NetworkRule& rule) {
    if (covering({rule}, host) == nullptr) return false;
    if (rule.origin.layer == Origin::Layer::Agent) {
      return !rule.is_http() || (rule.methods == host.methods && rule.paths == host.paths);
    }
    // "*" does not reach a company's endpoint at a private address.
    return restriction || rule.is_http() || rule.allow_private || !host.allow_private;
  };
  if (std::ranges::any_of(network.allow, decides)) return true;
  if (!restriction) network.allow.push_back(host);
  return !restriction;
}

Error unreachable(const Policy& policy, const Restriction& restriction, const NetworkRule& host,
                  std::string_view who, std::string_view command) {
  const std::string name = host.text();
  const std::string needs = fmt::format("{} needs {}", who, name);
  if (const NetworkRule* denial = covering(policy.network.deny, host)) {
    return error_at(denial->origin, fmt::format("network_deny covers {}, but {}", name, needs),
                    {{"fix", "remove that rule"}});
  }
  const Setting<std::string> setting = restriction.value_or(Setting<std::string>{});
  const std::string reason = fmt::format("\"{}\" allows no network, but {}", setting.value, needs);
  if (setting.origin.layer == Origin::Layer::Flag) {
    return Error(reason, {{"run it without --offline", fmt::format("corral {}", command)}});
  }
  const std::string rule = fmt::format("network: [{}]", name);
  if (policy.isolation.value == Isolation::Strict) {
    return error_at(setting.origin, reason,
                    {{"in " + setting.origin.source, "isolation: standard"}, {"and", rule}});
  }
  return error_at(
      setting.origin, reason,
      {{"allow it for this run", fmt::format("corral --allow {} {}", shell_quote(name), command)},
       {"or in " + setting.origin.source, rule}});
}

void add_secret_hosts(Policy& policy, const Restriction& restriction) {
  for (const Secret& secret : policy.secrets) {
    for (const NetworkRule& host : secret.hosts) {
      if (imply_host(policy.network, host, restriction)) continue;
      // A later layer may take a secret's host away; the secret is then just not sent.
      if (restriction && restriction->origin.rank <= secret.origin.rank &&
          restriction->origin.layer != Origin::Layer::Flag) {
        throw unreachable(policy, restriction, host, "secret " + secret.name, "...");
      }
    }
  }
}

// Returns the API hosts. Of the providers that have a key each, only those count whose key is to be
// had, unless there is none.
std::vector<NetworkRule> add_agent_keys(Policy& policy, const AgentProfile& profile,
                                        const AgentLookup& agents) {
  const auto is_listed = [&](const AgentKey& key) {
    return std::ranges::any_of(
        policy.env.pass, [&](const auto& name) { return matches_name(name.value, key.name); });
  };
  // A whole list that names one of the keys has chosen it over the others.
  const bool chosen = policy.env.whole_list && std::ranges::any_of(profile.keys, is_listed);
  std::vector<NetworkRule> usable;
  std::vector<NetworkRule> possible;
  for (const AgentKey& key : profile.keys) {
    std::ranges::copy(key.hosts, std::back_inserter(possible));
    const bool is_given = policy.env.set.contains(key.name) ||
                          std::ranges::count(policy.secrets, key.name, &Secret::name) > 0;
    if (is_given) std::ranges::copy(key.hosts, std::back_inserter(usable));
    const auto paired = profile.endpoints.sources.find(key.name);
    const bool is_paired = paired != profile.endpoints.sources.end();
    if (is_given || (chosen && !is_listed(key) && !is_paired) ||
        profile.endpoints.withheld.contains(key.name) ||
        std::ranges::count(policy.env.withheld, key.name, &Setting<std::string>::value) > 0) {
      continue;
    }
    std::optional<Secret> found;
    if (is_paired) {
      found = paired->second;
    } else if (agents.find_key) {
      found = agents.find_key(profile, key);
    }
    if (found) std::ranges::copy(key.hosts, std::back_inserter(usable));
    Secret secret = found.value_or(Secret{.words = {key.name}});
    secret.name = key.name;
    secret.hosts = key.hosts.empty() ? profile.api_hosts : key.hosts;
    secret.optional = secret.source == Secret::Source::Variable && !secret.value;
    secret.plain_http = profile.endpoints.plain_http.contains(key.name);
    if (!is_paired) secret.origin = profile.origin;
    policy.secrets.push_back(std::move(secret));
  }
  std::vector<NetworkRule> hosts = profile.api_hosts;
  std::ranges::move(usable.empty() ? possible : usable, std::back_inserter(hosts));
  return hosts;
}

void add_agent_variables(EnvPolicy& env, const AgentProfile& profile) {
  for (const auto& [name, value] : profile.endpoints.variables) {
    env.set.insert({name, {value, profile.origin}});
  }
  for (const std::string& name : profile.endpoints.withheld) {
    std::erase_if(env.pass, [&](const Setting<std::string>& each) { return each.value == name; });
    env.withheld.push_back({name, profile.origin});
  }
  if (env.whole_list) return;
  for (const auto& [name, value] : profile.set) {
    if (std::ranges::count(env.pass, name, &Setting<std::string>::value) > 0) continue;
    env.set.insert({name, {value, profile.origin}});
  }
  for (const std::string& name : profile.pass) env.pass.push_back({name, profile.origin});
}

std::optional<Setting<std::string>> settings_for(const AgentProfile& profile, const Layer& all) {
  auto found = all.agent_settings.find(profile.name);
  if (found == all.agent_settings.end()) found = all.agent_settings.find("");
  if (found == all.agent_settings.end()) return std::nullopt;
  if (!profile.settings.empty()) return found->second;
  throw error_at(found->second.origin, profile.name + " has no settings file",
                 {{"name the agent that it is for", "agent_settings: {claude: FILE}"}});
}

void add_agent(Policy& policy, Agent agent, const AgentLookup& agents,
               const Restriction& restriction) {
  const AgentProfile& profile = *agent.profile;
  const std::vector<NetworkRule> api_hosts = add_agent_keys(policy, profile, agents);
  for (const NetworkRule& host : api_hosts) {
    if (imply_host(policy.network, host, restriction)) agent.hosts.push_back(host);
  }
  if (agent.hosts.empty()) {
    throw unreachable(policy, restriction, api_hosts.front(), agent.name, agent.name);
  }
  for (const NetworkRule& host : profile.login_hosts) {
    if (imply_host(policy.network, host, restriction)) agent.hosts.push_back(host);
  }
  add_agent_variables(policy.env, profile);
  policy.agent = std::move(agent);
}

// --agent, then the command's own name, then a file's `agent`.
std::optional<Agent> choose_agent(const Layer& all, std::string_view program,
                                  const AgentLookup& agents) {
  std::optional<Setting<std::string>> name = all.agent;
  if (name) check_agent(*name, agents);
  for (const auto& [agent, file] : all.agent_settings) {
    if (!agent.empty()) check_agent({agent, file.origin}, agents);
  }
  const std::string named = agent_for_program(name_of(program), agents);
  if (!named.empty() && (!name || name->origin.layer != Origin::Layer::Flag)) {
    name = {named, {Origin::Layer::Flag, "command"}};
  }
  if (!name) return std::nullopt;
  const auto profile = std::make_shared<AgentProfile>(read_agent_profile(*name, agents));
  Agent agent{.name = name->value,
              .profile = profile,
              .settings = settings_for(*profile, all),
              .origin = name->origin};
  if (agents.find_endpoints) agents.find_endpoints(*profile, all.env, agent.settings);
  if (named == agent.name || name_of(program) == name_of(profile->program))
    agent.arguments = profile->arguments;
  if (all.skip_permissions.value) agent.skip_permissions = all.skip_permissions.origin;
  return agent;
}

void withhold_secrets(Policy& policy) {
  for (const Secret& secret : policy.secrets) {
    if (const auto set = policy.env.set.find(secret.name); set != policy.env.set.end()) {
      throw error_at(
          set->second.origin,
          fmt::format("{} is set here, and is a secret at {}", secret.name, secret.origin.text()),
          {{"fix", "keep one of them"}});
    }
    std::erase_if(policy.env.pass, [&](const Setting<std::string>& name) {
      return name.value == secret.name ||
             (secret.source == Secret::Source::Variable && name.value == secret.words.front());
    });
  }
}

}  // namespace

Policy compose_policy(std::span<const Layer> layers, std::string_view program,
                      const AgentLookup& agents) {
  Layer all = merge_layers(layers);
  std::optional<Agent> agent = choose_agent(all, program, agents);
  Policy policy;
  static_cast<KeyValues&>(policy) = std::move(all);

  const Restriction restriction = find_restriction(policy);
  settle_network(policy);
  add_secret_hosts(policy, restriction);
  if (agent) add_agent(policy, std::move(*agent), agents, restriction);
  withhold_secrets(policy);
  withhold_token_variables(policy);
  return policy;
}

}  // namespace corral::policy
