#include "cli/project_presets.h"

#include <fmt/core.h>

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
#include "host/find_places.h"
#include "host/places.h"
#include "host/writable_history.h"
#include "policy/presets.h"
#include "record/preset_answers.h"

namespace corral {
namespace {

constexpr std::size_t kMostSubfolders = 200;

// A policy that keeps the network to what the user wrote there is not widened from elsewhere.
bool may_gain_presets(const Policy& policy) {
  return policy.agent && !policy.network.closed && policy.isolation.value == Isolation::Default;
}

bool has_preset(const Policy& policy, const std::string& name) {
  return std::ranges::count(policy.network.allow, name, &NetworkRule::preset) > 0;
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
      : history(read_writable_history(request.places.state)),
        files(request.places, environment, history, request.policy) {}

  Environment environment = host_environment();
  std::vector<std::string> history;
  UserFiles files;
};

bool has_rule_for(const Policy& policy, const std::string& path) {
  return std::ranges::any_of(policy.fs.rules, [&](const FileRule& rule) {
    return rule.access != Access::DenyWrite && rule.glob.empty() && is_within(path, rule.path);
  });
}

std::vector<FirstRunOffer> find_offers(const Request& request) {
  const Policy& policy = request.policy;
  std::vector<FirstRunOffer> offers;
  for (const std::string& name : presets_of_project(request.places, false)) {
    if (!has_preset(policy, name)) offers.push_back({name, "preset:" + name});
  }
  UsersSettings user(request);
  for (const PrivateRegistry& registry : read_package_settings(policy, user.files).registries) {
    const NetworkRule& host = registry.host;
    const bool has_all = registry.has_token ? is_allowed_by_name(policy.network, host)
                                            : is_reachable(policy.network, host);
    if (has_all || !registry.is_for_project) continue;
    offers.push_back({std::string(kRegistryOffer) + host.text(),
                      host.text() + (registry.has_token ? " with your token" : "")});
  }
  for (const HostCache& cache : caches_for_project(user.files)) {
    if (has_rule_for(policy, cache.path)) continue;
    offers.push_back({std::string(kCacheOffer) + cache.tool,
                      "your cache in " + abbreviate(cache.path, request.places.home)});
  }
  return offers;
}

// The work trees of one repository share them. This one's own come first.
PresetAnswers read_shared_answers(const Places& places) {
  PresetAnswers answers = read_preset_answers(places.project_state);
  for (const std::string& tree : other_work_trees(places.project)) {
    answers.merge(read_preset_answers(with_project(places, tree).project_state));
  }
  return answers;
}

// A company's registry is usually at a private address.
std::vector<NetworkRule> registry_rules(std::string_view text, const Origin& origin) {
  NetworkRule host;
  try {
    host = parse_network_rule(text, origin);
  } catch (const Error&) {
    return {};  // a damaged answer allows nothing
  }
  if (host.kind == NetworkRule::Kind::AnyPublic) return {};
  host.allow_private = host.private_ranges_only = host.kind == NetworkRule::Kind::Name;
  return download_rules(host);
}

void accept_offer(const std::string& name, Request& request) {
  const Origin origin{Origin::Layer::User, "your answer"};
  Policy& policy = request.policy;
  std::vector<NetworkRule> rules;
  if (name.starts_with(kRegistryOffer)) {
    rules = registry_rules(name.substr(kRegistryOffer.size()), origin);
    if (!rules.empty() && is_allowed_by_name(policy.network, rules.front())) return;
  } else if (name.starts_with(kCacheOffer)) {
    for (const HostCache& cache : caches_for_project(UsersSettings(request).files)) {
      if (cache.tool != name.substr(kCacheOffer.size()) || has_rule_for(policy, cache.path))
        continue;
      policy.fs.rules.push_back({Access::ReadOnly, cache.path, "", origin});
    }
  } else if (std::ranges::count(preset_profiles(), name, &EmbeddedFile::name) > 0 &&
             !has_preset(policy, name)) {
    rules = preset_rules(name, origin);
  }
  std::ranges::move(rules, std::back_inserter(policy.network.allow));
}

}  // namespace

std::vector<std::string> presets_of_project(const Places& places, bool with_subfolders) {
  const Fd top = open_no_links(AT_FDCWD, places.project, O_RDONLY | O_DIRECTORY);
  std::vector<std::string> names;
  add_entry_names(top, names);
  const std::size_t count = with_subfolders ? std::min(names.size(), kMostSubfolders) : 0;
  for (std::size_t at = 0; at < count; ++at) {
    if (names[at].starts_with('.') || names[at] == "node_modules") continue;
    add_entry_names(open_no_links(top.get(), names[at], O_RDONLY | O_DIRECTORY), names);
  }
  return presets_for(names);
}

void apply_accepted_presets(Request& request) {
  if (!may_gain_presets(request.policy)) return;
  for (const auto& [name, yes] : read_shared_answers(request.places)) {
    if (yes) accept_offer(name, request);
  }
}

void offer_presets(Request& request) {
  if (!may_gain_presets(request.policy) || !can_be_project(request.places) || !can_ask_user()) {
    return;
  }
  const PresetAnswers given = read_shared_answers(request.places);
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
  PresetAnswers answers = read_preset_answers(request.places.project_state);
  for (const FirstRunOffer& offer : open) answers[offer.name] = answer == UserAnswer::Yes;
  store_preset_answers(request.places.project_state, answers);
  report("remembered for this project's agents, until corral clean");
  apply_accepted_presets(request);
}

}  // namespace corral
