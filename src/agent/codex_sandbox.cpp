#include <fmt/core.h>

#include <algorithm>

#include "agent/arguments.h"
#include "agent/own_sandbox.h"
#include "agent/settings_text.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "git/worktrees.h"
#include "policy/agent_profile.h"

namespace corral {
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
  void add(const ValueTree& layer, std::string source, bool may_widen = true) {
    if (may_widen && layer.kind == ValueTree::Kind::Object) overlay_settings(all_, layer);
    const ValueTree& named = layer["default_permissions"];
    const std::string& choice = named.is_null() ? layer["sandbox_mode"].text : named.text;
    if (choice.empty() || (!may_widen && !choice.ends_with("read-only"))) return;
    choice_ = {choice, {Origin::Layer::Agent, std::move(source)}};
  }

  void add_flags(const CommandLine& command) {
    for (const FlagValue& flag : find_flag_values(command, {"-c", "--config"})) {
      add(parse_codex_override(flag.value), "codex -c");
    }
    for (const FlagValue& flag : find_flag_values(command, {"-s", "--sandbox"})) {
      choice_ = {flag.value, {Origin::Layer::Agent, "codex --sandbox"}};
    }
  }

  [[nodiscard]] const ValueTree& settings() const { return all_; }
  [[nodiscard]] const Origin& origin() const { return choice_.origin; }

  // The user's permission profiles, from the chosen one to the one that extends no other.
  [[nodiscard]] std::vector<const ValueTree*> profiles() const {
    constexpr std::size_t kLongestChain = 16;
    std::vector<const ValueTree*> chain;
    for (const ValueTree* profile = &all_["permissions"][choice_.value];
         !profile->is_null() && chain.size() < kLongestChain;
         profile = &all_["permissions"][(*profile)["extends"].text]) {
      chain.push_back(profile);
    }
    return chain;
  }

  [[nodiscard]] bool is_read_only() const {
    const std::vector<const ValueTree*> chain = profiles();
    if (chain.empty()) return choice_.value.ends_with("read-only");
    const std::string& base = (*chain.back())["extends"].text;
    return (base.empty() || base == ":read-only") &&
           std::ranges::none_of(chain, [](const ValueTree* profile) {
             return std::ranges::any_of((*profile)["filesystem"].children, grants_writing);
           });
  }

 private:
  static bool grants_writing(const ValueTree& entry) {
    return entry.key != ":tmpdir" && entry.key != ":slash_tmp" &&
           (entry.text == "write" || std::ranges::any_of(entry.children, grants_writing));
  }

  ValueTree all_{ValueTree::Kind::Object};
  Setting<std::string> choice_;
};

void add_codex_user_layers(CodexChoice& choice, const Agent& agent, const Places& places,
                           const AgentHome& home, const CommandLine& command) {
  const auto add = [&](const std::string& path) {
    choice.add(peek_at_settings(path), abbreviate(path, places.home));
  };
  add("/etc/codex/config.toml");
  if (std::ranges::count(command, "--ignore-user-config") == 0) {
    add(agent.settings ? agent.settings->value : home.locate(".codex/config.toml"));
  }
  std::string profile = choice.settings()["profile"].text;
  for (const FlagValue& flag : find_flag_values(command, {"-p", "--profile"})) profile = flag.value;
  if (profile.empty()) return;
  // Older versions keep it within config.toml.
  choice.add(ValueTree(choice.settings()["profiles"][profile]), "codex's profile " + profile);
  add(home.locate(".codex/" + profile + ".config.toml"));
}

void add_codex_project_layers(CodexChoice& choice, const Places& places) {
  const ValueTree& projects = choice.settings()["projects"];
  const bool is_trusted = std::ranges::any_of(
      std::vector{places.current, places.project, main_work_tree(places.project)},
      [&](const std::string& folder) { return projects[folder]["trust_level"].text == "trusted"; });
  std::vector<std::string> folders = {places.project};
  if (is_within(places.current, places.project)) {
    for (const std::string_view name : split(relative_to(places.current, places.project), '/')) {
      folders.push_back(join_path(folders.back(), name));
    }
  }
  for (const std::string& folder : folders) {
    const std::string path = join_path(folder, ".codex/config.toml");
    choice.add(peek_at_settings(path), std::string(relative_to(path, places.project)), is_trusted);
  }
}

void restrict_as_entry(Policy& policy, const Places& places, const ValueTree& entry,
                       std::string_view folder, const Origin& origin) {
  std::string path = path_from(folder, entry.key);
  if (entry.key.starts_with("~/")) path = join_path(places.home, entry.key.substr(2));
  if (entry.key.starts_with(':')) {
    if (!entry.key.ends_with("_roots")) return;
    path = places.current;
  }
  for (const ValueTree& inner : entry.children)
    restrict_as_entry(policy, places, inner, path, origin);
  if (entry.text == "deny" || entry.text == "none") {
    restrict_project(policy, places, Access::Deny, path, origin);
  } else if (entry.text == "read" && normalise(path) != places.current) {
    restrict_project(policy, places, Access::DenyWrite, path, origin);
  }
}

}  // namespace

ValueTree parse_codex_override(std::string_view assignment) {
  try {
    return parse_settings(SettingsFormat::Toml, assignment, {});
  } catch (const Error&) {
    // Codex takes what is not TOML as plain text.
    const std::size_t sign = std::min(assignment.find('='), assignment.size());
    ValueTree settings;
    put_setting(settings, field_path(trim(assignment.substr(0, sign))),
                {ValueTree::Kind::Text,
                 std::string(trim(assignment.substr(std::min(sign + 1, assignment.size()))))});
    return settings;
  }
}

void keep_codex_restrictions(Policy& policy, const Places& places, const AgentHome& home,
                             const CommandLine& command) {
  const Agent& agent = policy.agent.value();
  const auto is_given = [&](std::string_view flag) {
    return std::ranges::count(command, flag) > 0;
  };
  // Each of these sets the sandbox itself. A policy's wish to skip the prompts does not.
  if (std::ranges::any_of(agent.profile->skip_permissions, is_given) ||
      is_given("--approve-for-me")) {
    return;
  }
  CodexChoice choice;
  add_codex_user_layers(choice, agent, places, home, command);
  add_codex_project_layers(choice, places);
  choice.add_flags(command);
  for (const ValueTree* profile : choice.profiles()) {
    for (const ValueTree& entry : (*profile)["filesystem"].children) {
      restrict_as_entry(policy, places, entry, places.current, choice.origin());
    }
  }
  if (!choice.is_read_only() || policy.workspace.value == Workspace::ReadOnly) return;
  policy.workspace = {Workspace::ReadOnly, choice.origin()};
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
  const ValueTree own = peek_at_settings(home.locate(".codex/config.toml"));
  if (own["plugins"].children.empty()) {
    command.insert(command.begin() + 1, {"-c", "features.plugins=false"});
  }
}

}  // namespace corral
