#include "agent/command_needs.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include "agent/credential_names.h"
#include "agent/field_walk.h"
#include "agent/references.h"
#include "base/letters.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/glob.h"

namespace corral::agent {
namespace {

struct PackageRunner {
  std::string_view program;
  std::string_view preset;
  std::string_view registry;
};

constexpr auto kPackageRunners = std::to_array<PackageRunner>({
    {"npx", "npm", "registry.npmjs.org"},
    {"bunx", "npm", "registry.npmjs.org"},
    {"pnpx", "npm", "registry.npmjs.org"},
    {"uvx", "pypi", "pypi.org"},
    {"pipx", "pypi", "pypi.org"},
});

// They only pass a request to a service of the host's.
constexpr auto kServiceClients = std::to_array<std::string_view>(
    {"docker", "podman", "notify-send", "paplay", "aplay", "osascript", "afplay",
     "terminal-notifier", "op", "secret-tool"});

// The rule that would allow a URL's host. Nothing if the text is no URL, or its port is not known.
std::optional<policy::NetworkRule> rule_for_url(std::string_view url) {
  const std::size_t mark = url.find("://");
  if (mark == std::string_view::npos || !is_word_with(url.substr(0, mark), "+")) return {};
  std::string_view authority = url.substr(mark + 3, url.find_first_of("/?#", mark + 3) - mark - 3);
  authority.remove_prefix(authority.rfind('@') + 1);
  std::string host(authority);
  if (host.starts_with("127.0.0.1")) host.replace(0, host.find(':'), "localhost");
  const bool is_web = url.substr(0, mark).ends_with("https") || url.starts_with("http:");
  if (!is_word_with(host, ".-:") || (!is_web && host.find(':') == std::string::npos)) return {};
  if (host == "localhost") host += url.starts_with("http:") ? ":80" : ":443";
  try {
    return policy::parse_network_rule(host, {});
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool allows_host(const policy::Policy& policy, const policy::NetworkRule& wanted) {
  std::string name =
      wanted.kind == policy::NetworkRule::Kind::Localhost ? "localhost" : wanted.name;
  if (wanted.kind == policy::NetworkRule::Kind::Addresses) name = wanted.subnet.address.text();
  return std::ranges::any_of(policy.network.allow, [&](const policy::NetworkRule& rule) {
    return std::ranges::any_of(wanted.ports, [&](auto port) { return rule.matches(name, port); });
  });
}

class NeedFinder {
 public:
  NeedFinder(const policy::Policy& policy, const host::Environment& host)
      : policy_(policy), host_(host) {}

  void visit(const SettingsField& field, const protocol::ValueTree& value) {
    const bool is_hook =
        field.kind == policy::FieldKind::Command || field.kind == policy::FieldKind::Url;
    if (field.is_disabled || (field.server.empty() && !is_hook)) return;
    who_ = field.server.empty() ? "a hook" : fmt::format("the MCP server {}", field.server);
    if (field.kind == policy::FieldKind::Command) {
      for (const CommandWord& word : words_of_command(value)) {
        if (word.is_program) check_program(name_of(word.text));
        check_text(word.text);
      }
    } else if (field.kind == policy::FieldKind::Text) {
      check_variable(value.text);  // as in Codex's env_vars
    } else {
      check_text(value.text);
    }
  }

  std::vector<host::LeftBehind> take() { return std::move(needs_); }

 private:
  void add(std::string_view need, std::string fix) {
    needs_.push_back({fmt::format("{} for {}", need, who_), std::move(fix)});
  }

  void check_program(std::string_view program) {
    if (std::ranges::count(kServiceClients, program) > 0) {
      add(fmt::format("the host's {}", program), "");
    }
    const auto* runner = std::ranges::find(kPackageRunners, program, &PackageRunner::program);
    if (runner == kPackageRunners.end() ||
        std::ranges::count(policy_.network.allow, runner->preset, &policy::NetworkRule::preset) >
            0 ||
        allows_host(policy_, policy::parse_network_rule(runner->registry, {}))) {
      return;
    }
    add(fmt::format("{}'s downloads", program), fmt::format("--allow preset:{}", runner->preset));
  }

  void check_text(std::string_view text) {
    if (const auto rule = rule_for_url(text); rule && !allows_host(policy_, *rule)) {
      add(rule->text(), "--allow " + shell_quote(rule->text()));
    }
    for (const std::string& name : braced_after(text, "{env:")) check_variable(name);
    for (std::size_t at = text.find('$'); at != std::string_view::npos;
         at = text.find('$', at + 1)) {
      const std::string_view rest = text.substr(at + (text.substr(at).starts_with("${") ? 2 : 1));
      const auto ends = [](char letter) { return !is_alphanumeric(letter) && letter != '_'; };
      check_variable({rest.begin(), std::ranges::find_if(rest, ends)});
    }
  }

  void check_variable(const std::string& name) {
    const policy::AgentProfile& profile = *policy_.agent.value().profile;
    if (!host_.contains(name) || is_passed_in(policy_, name)) return;
    const bool is_credential = judge_name(name) >= NameKind::Doubtful;
    const std::string flag = is_credential ? "--secret " + name + "@HOST" : "--env " + name;
    add("$" + name, profile.moved_by.contains(name) ? "" : flag);
  }

  const policy::Policy& policy_;
  const host::Environment& host_;
  std::string who_;
  std::vector<host::LeftBehind> needs_;
};

}  // namespace

bool is_passed_in(const policy::Policy& policy, const std::string& name) {
  const auto passes = [&](const policy::Setting<std::string>& each) {
    return policy::matches_name(each.value, name);
  };
  return name == "HOME" || name == "PWD" || policy.env.set.contains(name) ||
         std::ranges::count(policy.secrets, name, &policy::Secret::name) > 0 ||
         std::ranges::any_of(policy.env.pass, passes);
}

std::vector<host::LeftBehind> find_unmet_needs(const policy::Policy& policy,
                                               const host::Environment& host,
                                               protocol::ValueTree& settings) {
  NeedFinder finder(policy, host);
  for_each_field(
      settings, policy.agent.value().profile->fields,
      [&](const SettingsField& field, protocol::ValueTree& value) { finder.visit(field, value); });
  return finder.take();
}

std::vector<host::LeftBehind> find_lost_credentials(const policy::Policy& policy,
                                                    protocol::ValueTree& settings,
                                                    std::span<const MaskedSetting> masked,
                                                    std::string_view file) {
  std::vector<host::LeftBehind> lost;
  if (masked.empty()) return lost;
  std::map<std::string, std::string> hosts;  // of the servers that are called by URL
  for_each_field(settings, policy.agent.value().profile->fields,
                 [&](const SettingsField& field, protocol::ValueTree& value) {
                   if (field.kind != policy::FieldKind::Url || field.server.empty()) return;
                   const std::optional<policy::NetworkRule> rule = rule_for_url(value.text);
                   if (rule) hosts[std::string(field.server)] = rule->text();
                 });
  for (const auto& [name, server, is_used] : masked) {
    if (!is_used || std::ranges::count(policy.secrets, name, &policy::Secret::name) > 0) continue;
    const std::string owner =
        server.empty() ? fmt::format("in {}", file) : "of the MCP server " + server;
    const std::string host = hosts.contains(server) ? hosts.at(server) : "HOST";
    // The gateway swaps a placeholder only in a header, which these two never reach as such.
    if (name == "VALUE" || name == "PASSWORD") {
      lost.push_back({"a credential " + owner, ""});
    } else {
      std::string fix = fmt::format("--secret {0}@{1}, with its value in ${0}", name, host);
      if (!server.empty() && !hosts.contains(server)) fix += ", or --mcp " + server + "@HOST";
      lost.push_back({fmt::format("the credential {} {}", name, owner), fix});
    }
  }
  return lost;
}

}  // namespace corral::agent
