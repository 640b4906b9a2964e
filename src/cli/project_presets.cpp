#include "cli/project_presets.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "agent/setup/package_caches.h"
#include "agent/setup/package_settings.h"
#include "base/files.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "cli/dialogue.h"
#include "git/worktrees.h"
#include "host/environment.h"
#include "host/find_locations.h"
#include "host/locations.h"
#include "host/writable_history.h"
#include "network/dialer/floor_rules.h"
#include "policy/presets.h"
#include "record/preset_answers.h"

namespace corral::cli {
namespace {

constexpr std::size_t kMostSubfolders = 200;

// A policy that keeps the network to what the user wrote there is not widened from elsewhere.
bool may_gain_presets(const policy::Policy& policy) {
  return policy.agent && !policy.network.closed &&
         policy.isolation.value == policy::Isolation::Default;
}

bool has_preset(const policy::Policy& policy, const std::string& name) {
  return std::ranges::count(policy.network.allow, name, &policy::NetworkRule::preset) > 0;
}

void add_entry_names(const Fd& folder, std::vector<std::string>& names) {
  if (!folder) return;
  for (FolderEntry& entry : entries_of(folder.get())) {
    names.push_back(std::move(entry.name));
  }
}

// An answer is kept under a preset's name, or under one of these and a host or a tool.
constexpr std::string_view kRegistryOffer = "registry:";
constexpr std::string_view kCacheOffer = "cache:";

struct FirstRunOffer {
  std::string name;
  std::string text;
};

// UserFiles with all that it refers to.
struct UsersSettings {
  explicit UsersSettings(const Request& request)
      : history(host::read_writable_history(request.locations.state)),
        files(request.locations, environment, history, request.policy) {}

  host::Environment environment = host::host_environment();
  std::vector<std::string> history;
  agent::UserFiles files;
};

bool has_rule_for(const policy::Policy& policy, const std::string& path) {
  return std::ranges::any_of(policy.fs.rules, [&](const policy::FileRule& rule) {
    return rule.access != policy::Access::DenyWrite && rule.glob.empty() &&
           is_within(path, rule.path);
  });
}

std::vector<FirstRunOffer> find_offers(const Request& request) {
  const policy::Policy& policy = request.policy;
  const auto may_be_had = [&](const policy::NetworkRule& rule) {
    return !network::parts_within_floor(rule, policy.floor.get()).empty();
  };
  std::vector<FirstRunOffer> offers;
  for (const std::string& name : presets_of_project(request.locations, false)) {
    if (!has_preset(policy, name) &&
        std::ranges::any_of(policy::preset_rules(name, {}), may_be_had))
      offers.push_back({name, "preset:" + name});
  }
  UsersSettings user(request);
  for (const agent::PrivateRegistry& registry :
       agent::read_package_settings(policy, user.files).registries) {
    const policy::NetworkRule& host = registry.host;
    const bool has_all = registry.has_token ? agent::is_allowed_by_name(policy.network, host)
                                            : agent::is_reachable(policy.network, host);
    if (has_all || !registry.is_for_project || !may_be_had(host)) continue;
    offers.push_back({std::string(kRegistryOffer) + host.text(),
                      host.text() + (registry.has_token ? " with your token" : "")});
  }
  for (const agent::HostCache& cache : agent::caches_for_project(user.files)) {
    if (has_rule_for(policy, cache.path)) continue;
    offers.push_back({std::string(kCacheOffer) + cache.tool,
                      "your cache in " + abbreviate(cache.path, request.locations.home)});
  }
  return offers;
}

// The work trees of one repository share them. This one's own come first.
record::PresetAnswers read_shared_answers(const host::Locations& locations) {
  record::PresetAnswers answers = record::read_preset_answers(locations.project_state);
  for (const std::string& tree : git::other_work_trees(locations.project)) {
    answers.merge(record::read_preset_answers(host::with_project(locations, tree).project_state));
  }
  return answers;
}

// A company's registry is usually at a private address.
std::vector<policy::NetworkRule> registry_rules(std::string_view text,
                                                const policy::Origin& origin) {
  policy::NetworkRule host;
  try {
    host = policy::parse_network_rule(text, origin);
  } catch (const Error&) {
    return {};  // a damaged answer allows nothing
  }
  if (host.kind == policy::NetworkRule::Kind::AnyPublic) return {};
  host.allow_private = host.private_ranges_only = host.kind == policy::NetworkRule::Kind::Name;
  return agent::download_rules(host);
}

void accept_offer(const std::string& name, Request& request) {
  const policy::Origin origin{policy::Origin::Layer::User, "your answer"};
  policy::Policy& policy = request.policy;
  std::vector<policy::NetworkRule> rules;
  if (name.starts_with(kRegistryOffer)) {
    rules = registry_rules(name.substr(kRegistryOffer.size()), origin);
    if (!rules.empty() && agent::is_allowed_by_name(policy.network, rules.front())) return;
  } else if (name.starts_with(kCacheOffer)) {
    for (const agent::HostCache& cache : agent::caches_for_project(UsersSettings(request).files)) {
      if (cache.tool != name.substr(kCacheOffer.size()) || has_rule_for(policy, cache.path))
        continue;
      policy.fs.rules.push_back({policy::Access::ReadOnly, cache.path, "", origin});
    }
  } else if (std::ranges::count(policy::preset_profiles(), name, &EmbeddedFile::name) > 0 &&
             !has_preset(policy, name)) {
    rules = policy::preset_rules(name, origin);
  }
  std::ranges::move(rules, std::back_inserter(policy.network.allow));
}

}  // namespace

std::vector<std::string> presets_of_project(const host::Locations& locations,
                                            bool with_subfolders) {
  const Fd top = open_no_links(AT_FDCWD, locations.project, O_RDONLY | O_DIRECTORY);
  std::vector<std::string> names;
  add_entry_names(top, names);
  const std::size_t count = with_subfolders ? std::min(names.size(), kMostSubfolders) : 0;
  for (std::size_t at = 0; at < count; ++at) {
    if (names[at].starts_with('.') || names[at] == "node_modules") continue;
    add_entry_names(open_no_links(top.get(), names[at], O_RDONLY | O_DIRECTORY), names);
  }
  return policy::presets_for(names);
}

void apply_accepted_presets(Request& request) {
  if (!may_gain_presets(request.policy)) return;
  for (const auto& [name, yes] : read_shared_answers(request.locations)) {
    if (yes) accept_offer(name, request);
  }
}

void offer_presets(Request& request) {
  if (!may_gain_presets(request.policy) || !host::can_be_project(request.locations) ||
      !can_ask_user()) {
    return;
  }
  const record::PresetAnswers given = read_shared_answers(request.locations);
  std::vector<FirstRunOffer> open = find_offers(request);
  std::erase_if(open, [&](const FirstRunOffer& offer) { return given.contains(offer.name); });
  if (open.empty()) return;
  std::vector<std::string> texts;
  for (const FirstRunOffer& offer : open) {
    if (std::ranges::count(texts, offer.text) == 0) texts.push_back(offer.text);
  }
  const UserAnswer answer =
      ask_user(fmt::format("let {} download this project's packages, and upload nothing ({})?",
                           request.policy.agent->name, join(texts, ", ")));
  if (answer == UserAnswer::Gone) return;
  record::PresetAnswers answers = record::read_preset_answers(request.locations.project_state);
  for (const FirstRunOffer& offer : open) answers[offer.name] = answer == UserAnswer::Yes;
  record::store_preset_answers(request.locations.project_state, answers);
  report("remembered for this project's agents, until corral clean");
  apply_accepted_presets(request);
}

}  // namespace corral::cli
