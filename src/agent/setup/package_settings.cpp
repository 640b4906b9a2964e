#include "agent/setup/package_settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "agent/command_needs.h"
#include "agent/setup/credentials.h"
#include "agent/setup/registry_logins.h"
#include "agent/setup/settings_editor.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/glob.h"

namespace corral::agent {
namespace {

std::string host_name_of(const policy::NetworkRule& rule) {
  return rule.kind == policy::NetworkRule::Kind::Addresses ? rule.subnet.address.text() : rule.name;
}

bool covers_registry(const policy::NetworkRule& rule, const policy::NetworkRule& host) {
  return rule.matches(host_name_of(host), host.ports.front());
}

bool holds_only_tokens(const SettingsFile& file) {
  return file.place.starts_with(".cargo/credentials");
}

// A file that cannot be parsed gets a copy that cannot be either. So the tool fails as it does on
// the host, and does not turn to the public registry.
void copy_settings_file(const SettingsFile& place, PackageSettingsEditor& editor, UserFiles& files,
                        PackageSettings& result) {
  host::SettingsCopy& copy = result.files[place.place];
  const std::optional<SetupFile> file = files.read(place.path);
  if (!file) return;
  std::string text;
  try {
    text = edit_tool_settings(
        place.format, file->text, {.source = files.shown(place.path)},
        [&](std::vector<ToolSetting>& settings) { editor.edit(settings, file->was_writable); });
  } catch (const Error& error) {
    result.problems.push_back(fmt::format("{}, so the file does not come along", error.what()));
    if (holds_only_tokens(place)) return;
    text = "[corral cannot read the host's file\n";
  }
  copy = {copy.text.value_or("") + text, place.path};
}

void copy_tool_variables(const PackageTool& tool, PackageSettingsEditor& editor,
                         const UserFiles& files, PackageSettings& result) {
  std::vector<ToolSetting> settings;
  const std::vector<std::string_view> patterns = split(tool.variables, ' ');
  for (const auto& [name, value] : files.environment()) {
    const auto matches = [&, &variable = name](std::string_view pattern) {
      return pattern.ends_with('*') ? variable.starts_with(pattern.substr(0, pattern.size() - 1))
                                    : variable == pattern;
    };
    if (std::ranges::any_of(patterns, matches)) settings.push_back({{}, name, value});
  }
  editor.edit(settings, false);
  for (ToolSetting& setting : settings) {
    if (!setting.is_dropped) result.variables[setting.name] = std::move(setting.value);
  }
}

// pip, uv and Go look in ~/.netrc for a registry's login. Its other logins stay out.
void copy_netrc_logins(PackageSettingsEditor& editor, UserFiles& files, PackageSettings& result) {
  host::SettingsCopy& copy = result.files[".netrc"];
  if (editor.registry_urls().empty()) return;
  std::optional<SetupFile> file = files.read(files.path_or("NETRC", ".netrc"));
  if (!file) return;
  std::ranges::replace_if(
      file->text, [](char letter) { return letter == '\n' || letter == '\r' || letter == '\t'; },
      ' ');
  const std::vector<std::string_view> words = split(file->text, ' ');
  std::map<std::string, std::map<std::string_view, std::string>> machines;
  std::string machine;
  for (std::size_t at = 0; at + 1 < words.size(); ++at) {
    const std::string_view key = words[at];
    if (key == "default") machine.clear();
    if (key == "machine") machine = lowercase(words[++at]);
    if (key == "login" || key == "password") machines[machine].emplace(key, words[++at]);
  }
  for (const std::string& url : editor.registry_urls()) {
    const std::size_t start = url.find("//") + 2;
    const std::string host = lowercase(url.substr(start, url.find_first_of(":/", start) - start));
    auto login = machines.extract(host);
    if (!login || host.empty() || login.mapped()["password"].empty() ||
        copy.text.value_or("").find("machine " + host + " ") != std::string::npos) {
      continue;
    }
    if (const auto token = editor.stand_in(url, login.mapped()["password"])) {
      copy = {copy.text.value_or("") + fmt::format("machine {} login {} password {}\n", host,
                                                   login.mapped()["login"], *token),
              file->path};
    }
  }
}

// corral cannot tell the credentials in these from the rest, so they are not copied.
void find_other_tools_settings(const UserFiles& files, PackageSettings& result) {
  struct OtherTool {
    std::string_view marker;
    std::string_view place;
  };
  constexpr auto kOtherTools = std::to_array<OtherTool>({
      {"Gemfile", ".bundle/config"},
      {"Gemfile", ".gemrc"},
      {"poetry.lock", ".config/pypoetry/config.toml"},
      {"pdm.lock", ".config/pdm/config.toml"},
      {"environment.yml", ".condarc"},
      {"composer.json", ".config/composer/config.json"},
      {"build.sbt", ".sbt/repositories"},
  });
  for (const OtherTool& tool : kOtherTools) {
    const std::string path = join_path(files.locations().home, tool.place);
    if (files.exists(path) && project_has(files.locations(), tool.marker)) {
      result.unread_files.push_back(path);
    }
  }
}

// The tools look for these in every folder above the project. Those in the home that hold only
// settings have been copied.
void find_settings_above(const UserFiles& files, PackageSettings& result) {
  struct Inherited {
    std::string_view markers;
    std::string_view name;
    bool is_copied = false;
  };
  constexpr auto kInherited = std::to_array<Inherited>({
      {"go.mod", "go.work"},
      {"package.json", "pnpm-workspace.yaml"},
      {"yarn.lock", ".yarnrc", true},
      {"yarn.lock", ".yarnrc.yml", true},
      {"Cargo.toml", ".cargo/config.toml", true},
      {"pyproject.toml requirements.txt", "uv.toml", true},
  });
  const host::Locations& locations = files.locations();
  for (const Inherited& file : kInherited) {
    if (!project_has(locations, file.markers)) continue;
    for (std::string_view folder = locations.project; folder.size() > 1;) {
      folder = parent_of(folder);
      std::string path = join_path(folder, file.name);
      if (!(file.is_copied && is_within(folder, locations.home)) && files.exists(path)) {
        result.files_above.push_back(std::move(path));
      }
    }
  }
}

// These may name files of the host's or hold a password, so each is the user's to pass.
void name_build_variables(const policy::Policy& policy, UserFiles& files) {
  struct BuildVariables {
    std::string_view markers;
    std::string_view patterns;
  };
  constexpr auto kBuildVariables = std::to_array<BuildVariables>({
      {"package.json", "NODE_OPTIONS NODE_PATH"},
      {"pyproject.toml requirements.txt setup.py", "PYTHONPATH POETRY_* PDM_*"},
      {"pom.xml", "MAVEN_OPTS MAVEN_ARGS JAVA_TOOL_OPTIONS"},
      {"build.gradle build.gradle.kts", "GRADLE_OPTS ORG_GRADLE_PROJECT_* JAVA_TOOL_OPTIONS"},
      {"go.mod", "CGO_*FLAGS GOWORK"},
      {"Cargo.toml", "RUSTC_WRAPPER CARGO_TARGET_*"},
      {"Makefile CMakeLists.txt meson.build configure",
       "CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS PKG_CONFIG_PATH"},
  });
  if (policy.env.whole_list) return;
  for (const BuildVariables& build : kBuildVariables) {
    const std::vector<std::string_view> patterns = split(build.patterns, ' ');
    for (const auto& [name, value] : files.environment()) {
      const auto matches = [&, &variable = name](std::string_view pattern) {
        return policy::matches_name(pattern, variable);
      };
      if (std::ranges::any_of(patterns, matches) && !is_credential_setting(name, value) &&
          !value.empty() && !is_passed_in(policy, name) &&
          project_has(files.locations(), build.markers)) {
        files.leave_behind("$" + name, "--env " + shell_quote(name));
      }
    }
  }
}

void name_unused_registries(const policy::Policy& policy, UserFiles& files,
                            const PackageSettings& result) {
  for (const PrivateRegistry& registry : result.registries) {
    const policy::NetworkRule& host = registry.host;
    const bool lacks_host = !is_reachable(policy.network, host);
    const bool lacks_token = registry.has_token && !is_allowed_by_name(policy.network, host);
    if (!registry.is_for_project || policy.network.closed || (!lacks_host && !lacks_token))
      continue;
    files.leave_behind(fmt::format("{}'s {} {}", registry.tool,
                                   lacks_token ? "login to" : "registry", host.text()),
                       "--allow " + shell_quote(host.text()));
  }
}

}  // namespace

std::vector<policy::NetworkRule> download_rules(const policy::NetworkRule& host) {
  std::vector<policy::NetworkRule> rules(2, host);
  rules[0].methods = {"GET", "HEAD"};
  rules[1].methods = {"POST"};
  rules[1].paths = {"/**/-/npm/v1/security/advisories/bulk", "/**/-/npm/v1/security/audits",
                    "/**/-/npm/v1/security/audits/quick"};
  return rules;
}

bool is_allowed_by_name(const policy::NetworkPolicy& network, const policy::NetworkRule& host) {
  return is_reachable(network, host) &&
         std::ranges::any_of(network.allow, [&](const policy::NetworkRule& rule) {
           const bool is_users = rule.preset.empty() && rule.repository.empty() &&
                                 rule.origin.layer != policy::Origin::Layer::Agent;
           return is_users && rule.kind == host.kind && host_name_of(rule) == host_name_of(host) &&
                  covers_registry(rule, host);
         });
}

bool is_reachable(const policy::NetworkPolicy& network, const policy::NetworkRule& host) {
  const auto covers = [&](const policy::NetworkRule& rule) { return covers_registry(rule, host); };
  return !network.closed && std::ranges::any_of(network.allow, covers) &&
         std::ranges::none_of(network.deny, covers);
}

PackageSettings read_package_settings(const policy::Policy& policy, UserFiles& files) {
  PackageSettings result;
  for (const PackageTool& tool : package_tools()) {
    PackageSettingsEditor editor(policy, tool, files, result);
    const std::vector<SettingsFile> locations = settings_files_of(tool, files);
    // A token may be in a variable and its registry in a file, or the reverse, as with cargo.
    for (const SettingsFile& file : locations) {
      if (!holds_only_tokens(file)) copy_settings_file(file, editor, files, result);
    }
    if (!policy.env.whole_list) copy_tool_variables(tool, editor, files, result);
    for (const SettingsFile& file : locations) {
      if (holds_only_tokens(file)) copy_settings_file(file, editor, files, result);
    }
    if (tool.preset == "pypi" || tool.preset == "go") copy_netrc_logins(editor, files, result);
  }
  carry_registry_logins(policy, files, result);
  name_unused_registries(policy, files, result);
  find_other_tools_settings(files, result);
  find_settings_above(files, result);
  name_build_variables(policy, files);
  return result;
}

}  // namespace corral::agent
