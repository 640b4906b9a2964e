#include "agent/setup/package_tools.h"

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"

namespace corral::agent {
namespace {

constexpr auto kPackageTools = std::to_array<PackageTool>({
    {"npm", "npm", "package.json",
     "npm_config_* NPM_CONFIG_* pnpm_config_* PNPM_CONFIG_* COREPACK_NPM_REGISTRY NODE_ENV"},
    {"Yarn", "npm", "yarn.lock .yarnrc.yml", "YARN_*"},
    {"Bun", "npm", "bun.lock bun.lockb", "BUN_CONFIG_*"},
    {"pip", "pypi", "pyproject.toml requirements.txt setup.py Pipfile", "PIP_* PIPENV_*"},
    {"uv", "pypi", "pyproject.toml requirements.txt uv.lock", "UV_*"},
    {"cargo", "crates", "Cargo.toml",
     "CARGO_REGISTRIES_* CARGO_REGISTRY_DEFAULT CARGO_NET_* CARGO_BUILD_* CARGO_PROFILE_* "
     "CARGO_INCREMENTAL RUSTFLAGS RUSTDOCFLAGS"},
    {"Go", "go", "go.mod go.work",
     "GOPROXY GOPRIVATE GONOPROXY GONOSUMDB GOSUMDB GOINSECURE GOVCS GOFLAGS GOTOOLCHAIN "
     "GOOS GOARCH GOAMD64 GOARM GOEXPERIMENT GO111MODULE CGO_ENABLED"},
    {"Maven", "maven", "pom.xml", ""},
    {"Gradle", "gradle", "build.gradle build.gradle.kts settings.gradle settings.gradle.kts", ""},
});

class SettingsFinder {
 public:
  explicit SettingsFinder(UserFiles& files) : files_(files) {}

  std::vector<SettingsFile> find(std::string_view tool) {
    using enum ToolFormat;
    if (tool == "npm") add_npm();
    if (tool == "Yarn") {
      add_in_home(".yarnrc", Yarnrc);
      add_in_home(".yarnrc.yml", Yaml);
      add_above_project(".yarnrc", Yarnrc);
      add_above_project(".yarnrc.yml", Yaml);
    }
    if (tool == "Bun") add_in_home(".bunfig.toml", Toml);
    if (tool == "pip") add_pip();
    if (tool == "uv") {
      const std::string named = files_.variable("UV_CONFIG_FILE");
      add(named.starts_with('/') ? named : files_.in_config("uv/uv.toml"), ".config/uv/uv.toml",
          Toml);
      add_in_home("uv.toml", Toml);
      add_above_project("uv.toml", Toml);
    }
    if (tool == "cargo") add_cargo();
    if (tool == "Go") {
      const std::string named = files_.variable("GOENV");
      add(named.starts_with('/') ? named : files_.in_config("go/env"), ".config/go/env",
          Properties);
      add_in_home("Library/Application Support/go/env", Properties);
    }
    if (tool == "Maven") {
      add_in_home(".m2/settings.xml", Xml);
      add_in_home(".m2/toolchains.xml", Xml);
    }
    if (tool == "Gradle") add_gradle();
    return std::move(found_);
  }

 private:
  void add(std::string path, std::string place, ToolFormat format) {
    found_.push_back({std::move(path), std::move(place), format});
  }

  void add_in_home(const std::string& place, ToolFormat format) {
    add(join_path(files_.locations().home, place), place, format);
  }

  void add_above_project(std::string_view name, ToolFormat format) {
    for (const std::string& folder : folders_above_project(files_.locations())) {
      add_in_home(join_path(folder, name), format);
    }
  }

  // The path that a variable or the user's own npmrc gives for this setting, or empty text.
  std::string npm_path(const std::string& name, const std::optional<SetupFile>& npmrc) const {
    std::string path;
    const auto take = [&](std::vector<ToolSetting>& settings) {
      for (const ToolSetting& setting : settings) {
        if (setting.name == name) path = setting.value;
      }
    };
    if (npmrc && !npmrc->was_writable) {
      try {
        edit_tool_settings(ToolFormat::Npmrc, npmrc->text, {}, take);
      } catch (const Error&) {
        path.clear();  // the fault is reported when the file is copied
      }
    }
    for (const auto& [variable, value] : files_.environment()) {
      if (variable.size() > name.size() && lowercase(variable) == "npm_config_" + name)
        path = value;
    }
    for (const std::string_view start : {"~/", "${HOME}/"}) {
      if (path.starts_with(start))
        return join_path(files_.locations().home, path.substr(start.size()));
    }
    return path.starts_with('/') ? path : "";
  }

  // npm's global file lies under its prefix. One in the home is hidden inside, for its tokens.
  std::string global_npmrc(const std::optional<SetupFile>& npmrc) const {
    if (std::string named = npm_path("globalconfig", npmrc); !named.empty()) return named;
    if (const std::string prefix = npm_path("prefix", npmrc); !prefix.empty()) {
      return join_path(prefix, "etc/npmrc");
    }
    const std::string search_path = files_.variable("PATH");
    for (const std::string_view folder : split(search_path, ':')) {
      if (is_within(folder, files_.locations().named_home) &&
          has_entry(join_path(folder, "node"))) {
        return join_path(parent_of(normalise(folder)), "etc/npmrc");
      }
    }
    return {};
  }

  void add_npm() {
    using enum ToolFormat;
    const bool is_lower = !files_.variable("npm_config_userconfig").empty();
    std::string own =
        files_.path_or(is_lower ? "npm_config_userconfig" : "NPM_CONFIG_USERCONFIG", ".npmrc");
    if (std::string global = global_npmrc(files_.read(own)); !global.empty()) {
      add(std::move(global), ".npmrc", Npmrc);
    }
    add(std::move(own), ".npmrc", Npmrc);
    for (const std::string name : {"pnpm/rc", "pnpm/auth.ini", "pnpm/config.yaml"}) {
      const ToolFormat format = name.ends_with(".yaml") ? Yaml : Npmrc;
      add(files_.in_config(name), ".config/" + name, format);
      add_in_home("Library/Preferences/" + name, format);
    }
  }

  // With PIP_CONFIG_FILE, pip reads none of the user's other files.
  void add_pip() {
    const std::string named = files_.variable("PIP_CONFIG_FILE");
    const bool is_named = named.starts_with('/') && has_entry(named);
    add(is_named ? named : files_.in_config("pip/pip.conf"), ".config/pip/pip.conf",
        ToolFormat::Ini);
    for (const char* place : {".pip/pip.conf", "Library/Application Support/pip/pip.conf"}) {
      add(is_named ? "" : join_path(files_.locations().home, place), place, ToolFormat::Ini);
    }
  }

  void add_cargo() {
    const std::string home = files_.path_or("CARGO_HOME", ".cargo");
    add_above_project(".cargo/config.toml", ToolFormat::Toml);
    for (const char* name : {"config", "config.toml", "credentials", "credentials.toml"}) {
      add(join_path(home, name), join_path(".cargo", name), ToolFormat::Toml);
    }
  }

  void add_gradle() {
    const std::string home = files_.path_or("GRADLE_USER_HOME", ".gradle");
    std::vector<std::string> scripts = {"init.gradle", "init.gradle.kts"};
    for (const FolderEntry& entry : entries_of(AT_FDCWD, join_path(home, "init.d"))) {
      if (entry.name.ends_with(".gradle") || entry.name.ends_with(".gradle.kts")) {
        scripts.push_back("init.d/" + entry.name);
      }
    }
    std::ranges::sort(scripts);
    for (const std::string& name : scripts) {
      add(join_path(home, name), ".gradle/" + name, ToolFormat::Script);
    }
    add(join_path(home, "gradle.properties"), ".gradle/gradle.properties", ToolFormat::Properties);
  }

  UserFiles& files_;
  std::vector<SettingsFile> found_;
};

}  // namespace

std::span<const PackageTool> package_tools() {
  return kPackageTools;
}

std::vector<SettingsFile> settings_files_of(const PackageTool& tool, UserFiles& files) {
  return SettingsFinder(files).find(tool.name);
}

bool project_has(const host::Locations& locations, std::string_view markers) {
  return std::ranges::any_of(split(markers, ' '), [&](std::string_view name) {
    return has_entry(join_path(locations.project, name)) ||
           (locations.current != locations.project &&
            has_entry(join_path(locations.current, name)));
  });
}

std::vector<std::string> folders_above_project(const host::Locations& locations) {
  std::vector<std::string> folders;
  for (std::string_view folder = parent_of(locations.project);
       folder != locations.home && is_within(folder, locations.home); folder = parent_of(folder)) {
    folders.emplace(folders.begin(), relative_to(folder, locations.home));
  }
  return folders;
}

}  // namespace corral::agent
