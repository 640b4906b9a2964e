#include "workspace/scan/file_roles.h"

#include <algorithm>
#include <array>
#include <string>
#include <unordered_map>

#include "base/path.h"
#include "base/text.h"

namespace corral::workspace {
namespace {

constexpr auto kSettingsNames = std::to_array<std::string_view>({".npmrc",
                                                                 ".yarnrc",
                                                                 ".yarnrc.yml",
                                                                 ".pypirc",
                                                                 "pip.conf",
                                                                 "pip.ini",
                                                                 ".envrc",
                                                                 ".envrc.local",
                                                                 ".envrc.private",
                                                                 ".env.json",
                                                                 ".env.yaml",
                                                                 ".env.yml",
                                                                 ".flaskenv",
                                                                 ".my.cnf",
                                                                 ".s3cfg",
                                                                 ".boto",
                                                                 ".dockercfg",
                                                                 ".sentryclirc",
                                                                 ".terraformrc",
                                                                 "bunfig.toml",
                                                                 ".bunfig.toml",
                                                                 "credentials",
                                                                 "credentials.json",
                                                                 "credentials.toml",
                                                                 "credentials.yaml",
                                                                 "credentials.yml",
                                                                 "gradle.properties",
                                                                 "key.properties",
                                                                 "keystore.properties",
                                                                 "local.properties",
                                                                 "sentry.properties",
                                                                 "local.settings.json",
                                                                 "database.yml",
                                                                 "database.yaml",
                                                                 "env.sh",
                                                                 "env.json",
                                                                 "env.yaml",
                                                                 "env.yml",
                                                                 "kubeconfig",
                                                                 "pytest.ini",
                                                                 "tox.ini",
                                                                 "local_settings.py",
                                                                 "settings_local.py"});
constexpr auto kSecretsNames =
    std::to_array<std::string_view>({".secrets", "secrets.yaml", "secrets.yml", "secrets.json",
                                     "secrets.toml", ".secrets.toml", "secrets.properties"});
constexpr auto kKeysNames =
    std::to_array<std::string_view>({".netrc", "_netrc", ".pgpass", ".git-credentials", ".htpasswd",
                                     ".vault-token", ".vault_pass", "master.key"});
constexpr auto kEditorFolders =
    std::to_array<std::string_view>({".vscode", ".zed", ".cursor", ".windsurf", ".fleet"});
constexpr auto kEditorJsonEndings = std::to_array<std::string_view>(
    {".code-workspace", ".sublime-project", "/launchSettings.json", "/devcontainer.json",
     "/.devcontainer.json", "/nodemon.json", "/.vimspector.json", ".private.env.json",
     "/cypress.env.json", "/.turbo/config.json"});
constexpr auto kEditorXmlEndings = std::to_array<std::string_view>(
    {"/.idea/workspace.xml", ".run.xml", "/NuGet.config", "/NuGet.Config", "/nuget.config"});
constexpr auto kSettingsEndings =
    std::to_array<std::string_view>({".yml", ".yaml", ".json", ".toml", ".ini", ".properties"});
constexpr auto kStages = std::to_array<std::string_view>(
    {"local", "dev", "development", "test", "stage", "staging", "prod", "production"});
constexpr auto kExampleWords = std::to_array<std::string_view>(
    {"example", "sample", "template", ".dist", "default", ".tpl", "schema", ".d.ts", ".js", ".md"});

std::unordered_map<std::string_view, FileRole> roles_by_name() {
  std::unordered_map<std::string_view, FileRole> roles;
  for (const std::string_view name : kSettingsNames) roles.emplace(name, FileRole::Settings);
  for (const std::string_view name : kSecretsNames) roles.emplace(name, FileRole::Secrets);
  for (const std::string_view name : kKeysNames) roles.emplace(name, FileRole::Keys);
  return roles;
}

// As config.local.yml and application-local.properties are: what one machine adds to the settings.
bool is_local_settings_name(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  if (dot == std::string_view::npos) return false;
  const std::string_view stem = name.substr(0, dot);
  return (stem.ends_with(".local") || stem.ends_with("-local") || stem.ends_with(".override")) &&
         std::ranges::count(kSettingsEndings, name.substr(dot)) > 0;
}

bool is_env_name(std::string_view name) {
  // Most files named env.* are source code.
  if (name.starts_with("env.") && std::ranges::count(kStages, name.substr(4)) > 0) return true;
  const bool is_named_so = name.starts_with(".env.") || name.starts_with(".env-") ||
                           name.starts_with(".env_") || name.starts_with(".env ") ||
                           name.ends_with(".env") || name.starts_with(".dev.vars");
  if (is_named_so && name.ends_with(".local")) return true;
  return is_named_so && std::ranges::none_of(kExampleWords, [&](std::string_view word) {
           return name.find(word) != std::string_view::npos;
         });
}

// An editor's or a person's copy holds what the file itself does.
std::string_view without_backup_marks(std::string_view name) {
  if (name.size() > 2 && name.starts_with('#') && name.ends_with('#')) {
    return name.substr(1, name.size() - 2);
  }
  for (const std::string_view mark : {"~", ".bak", ".backup", ".old", ".orig", ".save"}) {
    if (name.ends_with(mark)) return name.substr(0, name.size() - mark.size());
  }
  return name;
}

}  // namespace

FileRole role_of(std::string_view name) {
  const std::string lower = lowercase(name);
  name = without_backup_marks(lower);
  static const std::unordered_map<std::string_view, FileRole> kRoles = roles_by_name();
  if (const auto known = kRoles.find(name); known != kRoles.end()) return known->second;
  if (name.ends_with(".p12") || name.ends_with(".pfx")) return FileRole::Keys;
  if (name.ends_with(".tfvars") || is_local_settings_name(name)) return FileRole::Settings;
  if (name.starts_with(".gitconfig")) return FileRole::GitConfig;
  return is_env_name(name) ? FileRole::Env : FileRole::Other;
}

FileRole role_for_editors(std::string_view path) {
  const auto ends_path = [&](std::string_view ending) { return path.ends_with(ending); };
  const std::string_view folder = name_of(parent_of(path));
  if (path.ends_with(".json") && std::ranges::count(kEditorFolders, folder) > 0)
    return FileRole::ToolSettings;
  if (std::ranges::any_of(kEditorJsonEndings, ends_path)) return FileRole::ToolSettings;
  const bool is_xml = std::ranges::any_of(kEditorXmlEndings, ends_path) ||
                      (folder == "runConfigurations" && path.ends_with(".xml"));
  return is_xml ? FileRole::Markup : FileRole::Other;
}

}  // namespace corral::workspace
