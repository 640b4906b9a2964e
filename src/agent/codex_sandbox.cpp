#include <fmt/format.h>

#include <algorithm>

#include "agent/arguments.h"
#include "agent/own_sandbox.h"
#include "agent/settings_text.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "git/worktrees.h"
#include "policy/agent_profile.h"

namespace corral::agent {
namespace {

constexpr std::string_view kCodexUnconfined = "danger-full-access";

// Each of these chooses the sandbox, and may stand under `profiles.NAME`.
bool is_codex_sandbox_key(std::string_view key) {
  key = trim(key.substr(key.rfind('.') + 1));
  return key == "sandbox_mode" || key == "default_permissions";
}

// Codex's settings, from the weakest layer to the strongest, as far as they choose its sandbox.
class CodexChoice {
 public:
  // Codex passes over a project that is not trusted, but its user may trust it from inside.
  void add(const protocol::ValueTree& layer, std::string source, bool may_widen = true) {
    if (may_widen && layer.kind == protocol::ValueTree::Kind::Object) overlay_settings(all_, layer);
    const protocol::ValueTree& named = layer["default_permissions"];
    const std::string& choice = named.is_null() ? layer["sandbox_mode"].text : named.text;
    if (choice.empty() || (!may_widen && !choice.ends_with("read-only"))) return;
    choice_ = {choice, {policy::Origin::Layer::Agent, std::move(source)}};
  }

  void add_flags(const CommandLine& command) {
    for (const FlagValue& flag : find_flag_values(command, {"-c", "--config"})) {
      add(parse_codex_override(flag.value), "codex -c");
    }
    for (const FlagValue& flag : find_flag_values(command, {"-s", "--sandbox"})) {
      choice_ = {flag.value, {policy::Origin::Layer::Agent, "codex --sandbox"}};
    }
  }

  [[nodiscard]] const protocol::ValueTree& settings() const { return all_; }
  [[nodiscard]] const policy::Origin& origin() const { return choice_.origin; }

  // The user's permission profiles, from the chosen one to the one that extends no other.
  [[nodiscard]] std::vector<const protocol::ValueTree*> profiles() const {
    constexpr std::size_t kLongestChain = 16;
    std::vector<const protocol::ValueTree*> chain;
    for (const protocol::ValueTree* profile = &all_["permissions"][choice_.value];
         !profile->is_null() && chain.size() < kLongestChain;
         profile = &all_["permissions"][(*profile)["extends"].text]) {
      chain.push_back(profile);
    }
    return chain;
  }

  [[nodiscard]] bool is_read_only() const {
    const std::vector<const protocol::ValueTree*> chain = profiles();
    if (chain.empty()) return choice_.value.ends_with("read-only");
    const std::string& base = (*chain.back())["extends"].text;
    return (base.empty() || base == ":read-only") &&
           std::ranges::none_of(chain, [](const protocol::ValueTree* profile) {
             return std::ranges::any_of((*profile)["filesystem"].children, grants_writing);
           });
  }

 private:
  static bool grants_writing(const protocol::ValueTree& entry) {
    return entry.key != ":tmpdir" && entry.key != ":slash_tmp" &&
           (entry.text == "write" || std::ranges::any_of(entry.children, grants_writing));
  }

  protocol::ValueTree all_{protocol::ValueTree::Kind::Object};
  policy::Setting<std::string> choice_;
};

void add_codex_user_configs(CodexChoice& choice, const policy::Agent& agent,
                            const host::Locations& locations, const AgentHome& home,
                            const CommandLine& command) {
  const auto add = [&](const std::string& path) {
    choice.add(peek_at_settings(path, locations), abbreviate(path, locations.home));
  };
  add("/etc/codex/config.toml");
  if (std::ranges::count(command, "--ignore-user-config") == 0) {
    add(agent.settings ? agent.settings->value : home.locate(".codex/config.toml"));
  }
  std::string profile = choice.settings()["profile"].text;
  for (const FlagValue& flag : find_flag_values(command, {"-p", "--profile"})) profile = flag.value;
  if (profile.empty()) return;
  // Older versions keep it within config.toml.
  choice.add(protocol::ValueTree(choice.settings()["profiles"][profile]),
             "codex's profile " + profile);
  add(home.locate(".codex/" + profile + ".config.toml"));
}

void add_codex_project_configs(CodexChoice& choice, const host::Locations& locations) {
  const protocol::ValueTree& projects = choice.settings()["projects"];
  const bool is_trusted = std::ranges::any_of(
      std::vector{locations.current, locations.project, git::main_work_tree(locations.project)},
      [&](const std::string& folder) { return projects[folder]["trust_level"].text == "trusted"; });
  std::vector<std::string> folders = {locations.project};
  if (is_within(locations.current, locations.project)) {
    for (const std::string_view name :
         split(relative_to(locations.current, locations.project), '/')) {
      folders.push_back(join_path(folders.back(), name));
    }
  }
  for (const std::string& folder : folders) {
    const std::string path = join_path(folder, ".codex/config.toml");
    choice.add(peek_at_settings(path, locations), std::string(relative_to(path, locations.project)),
               is_trusted);
  }
}

void restrict_as_entry(policy::Policy& policy, const host::Locations& locations,
                       const protocol::ValueTree& entry, std::string_view folder,
                       const policy::Origin& origin) {
  std::string path = path_from(folder, entry.key);
  if (entry.key.starts_with("~/")) path = join_path(locations.home, entry.key.substr(2));
  if (entry.key.starts_with(':')) {
    if (!entry.key.ends_with("_roots")) return;
    path = locations.current;
  }
  for (const protocol::ValueTree& inner : entry.children)
    restrict_as_entry(policy, locations, inner, path, origin);
  if (entry.text == "deny" || entry.text == "none") {
    restrict_project(policy, locations, policy::Access::Deny, path, origin);
  } else if (entry.text == "read" && normalise(path) != locations.current) {
    restrict_project(policy, locations, policy::Access::DenyWrite, path, origin);
  }
}

}  // namespace

protocol::ValueTree parse_codex_override(std::string_view assignment) {
  try {
    return parse_settings(SettingsFormat::Toml, assignment, {});
  } catch (const Error&) {
    // Codex takes what is not TOML as plain text.
    const std::size_t sign = std::min(assignment.find('='), assignment.size());
    protocol::ValueTree settings;
    put_setting(settings, field_path(trim(assignment.substr(0, sign))),
                {protocol::ValueTree::Kind::Text,
                 std::string(trim(assignment.substr(std::min(sign + 1, assignment.size()))))});
    return settings;
  }
}

void keep_codex_restrictions(policy::Policy& policy, const host::Locations& locations,
                             const AgentHome& home, const CommandLine& command) {
  const policy::Agent& agent = policy.agent.value();
  const auto is_given = [&](std::string_view flag) {
    return std::ranges::count(command, flag) > 0;
  };
  // Each of these sets the sandbox itself. A policy's wish to skip the prompts does not.
  if (std::ranges::any_of(agent.profile->skip_permissions, is_given) ||
      is_given("--approve-for-me")) {
    return;
  }
  CodexChoice choice;
  add_codex_user_configs(choice, agent, locations, home, command);
  add_codex_project_configs(choice, locations);
  choice.add_flags(command);
  for (const protocol::ValueTree* profile : choice.profiles()) {
    for (const protocol::ValueTree& entry : (*profile)["filesystem"].children) {
      restrict_as_entry(policy, locations, entry, locations.current, choice.origin());
    }
  }
  if (!choice.is_read_only() || policy.workspace.value == policy::Workspace::ReadOnly) return;
  policy.workspace = {policy::Workspace::ReadOnly, choice.origin()};
  policy.remarks.push_back(
      {fmt::format("{} makes {} read-only, so the project is too; to let it write, pass it "
                   "-s workspace-write",
                   choice.origin().text(), agent.name)});
}

void turn_codex_sandbox_off(const AgentHome& home, CommandLine& command) {
  for (const FlagValue& flag : find_flag_values(command, {"-s", "--sandbox"})) {
    // Codex is left to refuse any other.
    if (flag.value == "read-only" || flag.value == "workspace-write") {
      set_flag_value(command, flag, std::string(kCodexUnconfined));
    }
  }
  for (const FlagValue& flag : find_flag_values(command, {"-c", "--config"})) {
    if (is_codex_sandbox_key(std::string_view(flag.value).substr(0, flag.value.find('=')))) {
      set_flag_value(command, flag, fmt::format("sandbox_mode=\"{}\"", kCodexUnconfined));
    }
  }
  std::ranges::replace(command, std::string("--approve-for-me"),
                       "--config=approvals_reviewer=\"auto_review\"");
  // With plug-ins on it fetches their catalogue from GitHub, so they are on only if there are any.
  const protocol::ValueTree own = peek_at_settings(home.locate(".codex/config.toml"), {});
  if (own["plugins"].children.empty()) {
    command.insert(command.begin() + 1, {"-c", "features.plugins=false"});
  }
}

}  // namespace corral::agent
