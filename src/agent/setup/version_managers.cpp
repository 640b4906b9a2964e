#include "agent/setup/version_managers.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "agent/masking.h"
#include "agent/setup/credentials.h"
#include "agent/setup/package_tools.h"
#include "agent/setup/tool_formats.h"
#include "base/files.h"
#include "base/lists.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "host/toolchains.h"
#include "policy/glob.h"

namespace corral::agent {
namespace {

// Each is looked for in the current folder and then in every one above it.
constexpr std::string_view kVersionFiles =
    ".tool-versions .nvmrc .node-version .python-version .ruby-version .java-version .go-version "
    ".terraform-version .sdkmanrc rust-toolchain rust-toolchain.toml";
constexpr std::string_view kMiseFiles = "mise.toml .mise.toml mise.local.toml .mise.local.toml";

class VersionManagers {
 public:
  VersionManagers(host::HostFacts& host, UserFiles& files, SetupGrants& grants)
      : host_(host), locations_(host.locations), files_(files), grants_(grants) {}

  void run() {
    pass_tool_variables();
    carry_version_files();
    carry_mise();
    name_unseen_search_path();
  }

 private:
  void pass_tool_variables() {
    for (const std::string_view line : built_in_list("tool-variables")) {
      const std::string_view pattern = line.substr(0, line.find(' '));
      const std::string start(pattern.substr(0, pattern.find('*')));
      for (auto found = host_.environment.lower_bound(start);
           found != host_.environment.end() && found->first.starts_with(start); ++found) {
        if (!policy::matches_name(pattern, found->first)) continue;
        pass_tool_variable(found->first, found->second, split(line.substr(pattern.size()), ' '));
      }
    }
  }

  void pass_tool_variable(const std::string& name, const std::string& value,
                          const std::vector<std::string_view>& parts) {
    if (!parts.empty() && !value.starts_with('/')) return;
    for (const std::string_view part : parts) {
      grants_.show(normalise(join_path(value, part)), "$" + name);
    }
    if (name == "VIRTUAL_ENV") host::add_interpreter(host_, join_path(value, "bin/python"));
    host_.setup.variables[name] = value;
  }

  // Copies, since a mount would leave an empty file in the private home once the host's has gone.
  void carry_version_files() {
    std::vector<std::string> folders = folders_above_project(locations_);
    folders.emplace_back();
    for (const std::string& folder : folders) {
      for (const std::string_view name : split(kVersionFiles, ' ')) copy(join_path(folder, name));
    }
    copy(".asdfrc");
    for (std::string_view folder = parent_of(locations_.project);
         !is_within(locations_.home, folder) && !is_within(folder, locations_.home);
         folder = parent_of(folder)) {
      for (const std::string_view name : split(kVersionFiles, ' ')) {
        const std::string path = join_path(folder, name);
        if (has_entry(path)) grants_.show(path, "a version file");
      }
    }
  }

  void copy(const std::string& place) {
    host::SettingsCopy& copied = host_.setup.home_files[place];
    if (auto file = files_.read(join_path(locations_.home, place)))
      copied = {file->text, file->path};
  }

  void carry_mise() {
    const std::string data = mise_folder("MISE_DATA_DIR", "XDG_DATA_HOME", ".local/share");
    const std::string state = mise_folder("MISE_STATE_DIR", "XDG_STATE_HOME", ".local/state");
    if (!files_.exists(data) && !files_.exists(state)) return;
    // Its installs are read-only then, so that is done only for a user who runs tools through it.
    if (files_.variable("PATH").find(data) != std::string::npos || has_mise_file()) {
      grants_.show(data, "toolchain");
    }
    if (data != join_path(locations_.home, ".local/share/mise")) {
      host_.setup.variables["MISE_DATA_DIR"] = data;
    }
    const std::string config = mise_folder("MISE_CONFIG_DIR", "XDG_CONFIG_HOME", ".config");
    for (const std::string_view inner : {"", "conf.d"}) {
      for (const FolderEntry& entry : entries_of(AT_FDCWD, join_path(config, inner))) {
        const std::string name = join_path(inner, entry.name);
        if (name.ends_with(".toml"))
          copy_mise_file(join_path(config, name), ".config/mise/" + name);
      }
    }
    const std::string named = files_.variable("MISE_GLOBAL_CONFIG_FILE");
    copy_mise_file(named.starts_with('/') ? named : config + "/config.toml",
                   ".config/mise/config.toml");
    std::vector<std::string> folders = folders_above_project(locations_);
    folders.emplace_back();
    for (const std::string& folder : folders) {
      for (const std::string_view name : split(kMiseFiles, ' ')) {
        const std::string place = join_path(folder, name);
        copy_mise_file(join_path(locations_.home, place), place);
      }
    }
    carry_mise_trust(state + "/trusted-configs");
  }

  [[nodiscard]] bool has_mise_file() const {
    const std::string names = std::string(kMiseFiles) + " .tool-versions";
    host::Locations above = locations_;
    for (; !is_within(locations_.home, above.project);
         above.project = std::string(parent_of(above.project))) {
      if (project_has(above, names)) return true;
    }
    return project_has(locations_, names);
  }

  [[nodiscard]] std::string mise_folder(const std::string& own, const std::string& shared,
                                        std::string_view usual) const {
    const std::string named = files_.variable(own);
    return named.starts_with('/') ? normalise(named) : files_.path_or(shared, usual) + "/mise";
  }

  void copy_mise_file(const std::string& path, const std::string& place) {
    host::SettingsCopy& copied = host_.setup.home_files[place];
    const std::optional<SetupFile> file = copied.source == path ? std::nullopt : files_.read(path);
    if (!file) return;
    const auto drop_credentials = [&](std::vector<ToolSetting>& settings) {
      for (ToolSetting& setting : settings) {
        const bool is_version = !setting.section.empty() && setting.section.front() == "tools";
        const bool has_login = remove_url_logins(setting.value);
        setting.is_dropped = !is_version && (is_credential_setting(setting.name, setting.value) ||
                                             mask_credentials(setting.value).count > 0);
        if (setting.is_dropped || has_login) {
          files_.leave_behind(fmt::format("mise's {}, which holds a credential", setting.name));
        }
      }
    };
    try {
      copied = {edit_tool_settings(ToolFormat::Toml, file->text, {.source = files_.shown(path)},
                                   drop_credentials),
                path};
    } catch (const Error& error) {
      host_.notices.push_back(fmt::format("{}, so the file does not come along", error.what()));
    }
  }

  // mise keeps a link to each folder or file that the user trusts. Those of other projects stay
  // out.
  void carry_mise_trust(const std::string& folder) {
    for (const FolderEntry& entry : entries_of(AT_FDCWD, folder)) {
      const std::string target = read_link(join_path(folder, entry.name)).value_or("");
      const bool is_file_above =
          target.ends_with(".toml") && is_within(locations_.project, parent_of(target));
      if (!target.starts_with('/') || !(is_within(target, locations_.project) ||
                                        is_within(locations_.project, target) || is_file_above)) {
        continue;
      }
      const std::string place = ".local/state/mise/trusted-configs/" + entry.name;
      host_.setup.links.push_back({join_path(locations_.home, place), target});
      for (const char* ending : {".hash", ".monorepo"}) {
        if (auto file = files_.read(join_path(folder, entry.name + ending))) {
          host_.setup.home_files[place + ending] = {file->text, ""};
        }
      }
    }
  }

  // Whether the host takes any program but corral from a folder, given those before it on PATH.
  [[nodiscard]] bool supplies_program(const std::string& folder,
                                      const std::vector<std::string>& earlier) const {
    return std::ranges::any_of(entries_of(AT_FDCWD, folder), [&](const FolderEntry& entry) {
      const auto has_it = [&](const std::string& place) {
        return access(join_path(place, entry.name).c_str(), X_OK) == 0;
      };
      if (!has_it(folder) || std::ranges::any_of(earlier, has_it)) return false;
      const ResolvedPath program = resolve(join_path(folder, entry.name));
      return program.kind == FileKind::File && program.path != locations_.program;
    });
  }

  // The next folder on PATH may then supply another version of a program.
  void name_unseen_search_path() {
    constexpr std::string_view kSetIdWrappers = "/run/wrappers/bin";  // NixOS's: none works inside
    const std::string search_path = files_.variable("PATH");
    std::vector<std::string> earlier;
    for (const std::string_view entry : split(search_path, ':')) {
      // WSL adds dozens of Windows's folders, whose programs cannot run inside.
      if (!entry.starts_with('/') || policy::matches_path("mnt/?/**", entry.substr(1))) continue;
      const std::string folder(entry);
      const bool is_settled = folder == "/bin" || folder == "/sbin" || folder == kSetIdWrappers ||
                              folder == parent_of(locations_.program) ||
                              host::is_shown_by_default(host_, folder) ||
                              is_within(folder, locations_.named_home);
      // One that is visible may still need the links that lead to it.
      if (!is_settled &&
          (grants_.is_visible(resolve(folder).path) || supplies_program(folder, earlier))) {
        grants_.show(folder, "a folder on PATH", false);
      }
      earlier.push_back(folder);
    }
  }

  host::HostFacts& host_;
  const host::Locations& locations_;
  UserFiles& files_;
  SetupGrants& grants_;
};

}  // namespace

void carry_version_managers(host::HostFacts& host, UserFiles& files, SetupGrants& grants) {
  VersionManagers(host, files, grants).run();
}

}  // namespace corral::agent
