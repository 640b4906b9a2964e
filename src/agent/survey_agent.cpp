#include "agent/survey_agent.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "agent/agent_home.h"
#include "agent/endpoints/endpoints.h"
#include "agent/login_file.h"
#include "agent/masking.h"
#include "agent/settings_text.h"
#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/rewrite.h"
#include "base/text.h"
#include "plan/rule_paths.h"
#include "policy/glob.h"

namespace corral {
namespace {

constexpr std::string_view kSandboxNote = R"(# This session runs in a corral sandbox

Files that were not granted are missing or read-only, and hosts that were not allowed do not resolve
or answer 403. That is intended, so do not work around it. If the task needs more, tell the user
what and why. They can allow a host at once with `corral allow HOST` in another terminal, or start
corral again with `--allow HOST`, `--allow preset:npm`, `--ro PATH` or `--rw PATH`.
)";

template <typename Value>
Value value_for(const std::map<std::string, Value>& map, const std::string& key) {
  const auto found = map.find(key);
  return found == map.end() ? Value() : found->second;
}

class AgentSurvey {
 public:
  AgentSurvey(const Policy& policy, const Agent& agent, HostFacts& host)
      : policy_(policy),
        agent_(agent),
        profile_(*agent.profile),
        host_(host),
        home_(profile_, host.places, host.environment, host.once_writable) {}

  void run() {
    if (profile_.login) find_login(*profile_.login);
    for (const std::string& path : profile_.settings) carry_settings(path);
    for (const auto& [path, text] : profile_.with_key) {
      if (host_.agent.files.contains(path)) continue;
      const std::string overlay = key_overlay(path);
      host_.agent.files[path] = {overlay.empty() ? std::nullopt : std::optional(overlay)};
    }
    if (profile_.login) host_.agent.files.try_emplace(profile_.login->file);
    for (const std::string& path : profile_.instructions) carry_instructions(path);
    for (const std::string& pattern : profile_.setup) show_matches(pattern);
    for (const AgentKey& key : profile_.keys) {
      for (const auto& [path, field] : key.stored) {
        if (std::ranges::count(profile_.settings, path) == 0) hide(resolve(home_.locate(path)));
      }
    }
  }

 private:
  void hide(ResolvedPath where) {
    if (where.kind == FileKind::File)
      host_.known.push_back({KnownPath::Role::Credential, std::move(where)});
  }

  [[nodiscard]] std::string shown(std::string_view path) const {
    return abbreviate(path, host_.places.home);
  }

  // Says so, if it is not.
  bool is_reached_safely(const ResolvedPath& where) {
    const std::string link = home_.doubtful_link(where);
    if (link.empty()) return true;
    host_.notices.push_back(
        fmt::format("{} is a link that a sandbox could have made, so {} does "
                    "not get what it leads to",
                    shown(link), agent_.name));
    return false;
  }

  [[nodiscard]] bool is_denied(const std::string& path) const {
    const RuleTest denies = [](const FileRule& rule) { return rule.access == Access::Deny; };
    return is_within_rule(policy_, host_, denies, path);
  }

  // Where one of the user's files is, if it is to come along. The host's agent obeys it, so it is
  // guarded too, in case a link or a rule puts it within reach.
  std::optional<ResolvedPath> find_source(const std::string& path) {
    ResolvedPath where = resolve(home_.locate(path));
    if (where.blocked || (where.kind != FileKind::File && where.kind != FileKind::Folder))
      return {};
    if (is_within(host_.places.project, where.path)) return {};
    if (is_writable(where.path)) host_.known.push_back({KnownPath::Role::Guarded, where});
    const auto leaves_out = [&](const std::string& pattern) {
      return matches_path(pattern, path) || is_within(path, pattern);
    };
    if (std::ranges::any_of(profile_.without, leaves_out) || is_denied(where.path) ||
        !is_reached_safely(where)) {
      return {};
    }
    return where;
  }

  [[nodiscard]] bool is_writable(const std::string& path) const {
    return is_within_rule(policy_, host_, is_write_grant, path) ||
           is_within(path, host_.places.project);
  }

  void find_login(const LoginProfile& profile) {
    const ResolvedPath where = resolve(home_.locate(profile.file));
    // A missing one too, as the user may log in during the run.
    if (where.kind == FileKind::File || (where.kind == FileKind::Missing && !where.blocked)) {
      host_.known.push_back({KnownPath::Role::Credential, where});
    }
    if (!is_reached_safely(where)) return;
    LoginPlan login{agent_.profile, {.file = where.path, .account = host_.account.name}};
    for (const std::string& lock : profile.locks) login.host.locks.push_back(home_.locate(lock));
    // A moved folder has an item of another name.
    if (!home_.is_moved(profile.file)) login.host.keychain = profile.keychain;
    LoginFile found = LoginFile::read(login.host, profile.fields);
    if (found.access_token().empty() && !std::exchange(login.host.keychain, "").empty()) {
      found = LoginFile::read(login.host, profile.fields);
    }
    login.own.file =
        resolve(join_path(host_.places.project_state, "logins/" + agent_.name + ".json")).path;
    if (const LoginFile own = LoginFile::read(login.own, profile.fields); own.replaces(found)) {
      login.found = LoginPlan::Found::MadeInside;
      host_.agent.stand_in = own.stand_in(profile.keep);
    } else if (!found.access_token().empty()) {
      login.found = LoginPlan::Found::OnHost;
      host_.agent.stand_in = found.stand_in(profile.keep);
    }
    host_.agent.login = std::move(login);
  }

  // What the profile adds to a file when there is a key and no login.
  [[nodiscard]] std::string key_overlay(const std::string& path) const {
    if (host_.agent.login && host_.agent.login->found != LoginPlan::Found::None) return {};
    for (const AgentKey& key : profile_.keys) {
      const auto secret = std::ranges::find(policy_.secrets, key.name, &Secret::name);
      if (secret == policy_.secrets.end() ||
          (secret->optional && trim(value_for(host_.environment, key.name)).empty())) {
        continue;
      }
      std::string text = value_for(profile_.with_key, path);
      replace_all(text, "{key}", placeholder_for(key.name));
      return text;
    }
    return {};
  }

  std::optional<std::string> read_source(const ResolvedPath& where) {
    std::optional<std::string> text = home_.read(where);
    if (!text)
      host_.notices.push_back(shown(where.path) + " is unreadable or over 64 MB, so it stays out");
    return text;
  }

  [[nodiscard]] ResolvedPath find_named_settings(const Setting<std::string>& named) const {
    ResolvedPath where = resolve(named.value);
    if (home_.read(where)) return where;
    const std::string link = home_.doubtful_link(where);
    throw error_at(named.origin,
                   link.empty() ? shown(named.value) + " is not a file that can be read"
                                : shown(link) + " is a link that a sandbox could have made",
                   {{"fix", "name the agent's settings file itself"}});
  }

  void carry_settings(const std::string& path) {
    SettingsEdits edits{value_for(profile_.pick, path),
                        value_for(profile_.drop, path),
                        {value_for(profile_.home_files, path), key_overlay(path)},
                        host_.places.project};
    const bool has_key_overlay = !edits.overlays.back().empty();
    std::erase(edits.overlays, "");
    std::optional<ResolvedPath> source = find_source(path);
    const bool is_named = agent_.settings && path == profile_.settings.front();
    if (is_named) source = find_named_settings(*agent_.settings);
    CarriedFile& file = host_.agent.files[path];
    if (has_key_overlay) file.text = edit_settings(path, "", edits);
    std::optional<std::string> text = source ? read_source(*source) : std::nullopt;
    if (!source || !text) return;

    std::size_t keys = 0;
    const std::string original = *text;
    text = edit_settings(path, original, edits);
    if (!text) {
      const std::string fault = shown(source->path) + " is not a JSON object";
      if (is_named) throw error_at(agent_.settings->origin, fault, {{"fix", "correct that file"}});
      return host_.notices.push_back(fault + ", so it stays out");
    }
    for (const AgentKey& key : profile_.keys) {
      if (!key.stored.contains(path)) continue;
      const std::string value = stored_value(original, key.stored.at(path));
      if (is_literal_key(value)) keys += replace_all(*text, value, placeholder_for(key.name));
    }
    MaskedText masked = mask_credentials(*text);
    file = {std::move(masked.text), source->path, masked.count + keys};
  }

  // The first is made even if the user has none.
  void carry_instructions(const std::string& path) {
    CarriedFile& file = host_.agent.files[path];
    if (const std::optional<ResolvedPath> source = find_source(path)) {
      if (const auto text = read_source(*source)) file = {*text + "\n", source->path};
    }
    if (file.text || path == profile_.instructions.front()) {
      file.text = file.text.value_or("").append(kSandboxNote);
    }
  }

  // Only the last part may be a glob, and it passes over hidden names.
  void show_matches(const std::string& pattern) {
    if (!is_glob(name_of(pattern))) return show(pattern);
    const std::string_view folder = parent_of(pattern);
    for (const FolderEntry& entry : entries_of(AT_FDCWD, home_.locate(folder))) {
      if (!entry.name.starts_with('.') && matches_name(name_of(pattern), entry.name)) {
        show(folder.empty() ? entry.name : join_path(folder, entry.name));
      }
    }
  }

  void show(const std::string& path) {
    if (host_.agent.files.contains(path)) return;
    std::optional<ResolvedPath> where = find_source(path);
    if (!where) return;
    // One link stands for all those on the way, so that the agent's folder stays a private one.
    const std::string place = join_path(host_.places.home, path);
    where->links.clear();
    if (where->path != place) where->links.push_back({place, where->path});
    if (where->kind == FileKind::Folder) hide_credentials(where->path);
    host_.known.push_back({KnownPath::Role::Toolchain, std::move(*where), profile_.origin.source});
  }

  void hide_credentials(const std::string& folder) {
    constexpr auto kNames = std::to_array<std::string_view>(
        {".env", ".env.*", ".netrc", ".npmrc", ".pypirc", ".git-credentials", ".credentials.json",
         "credentials", "credentials.json", "auth.json"});
    for (const FolderEntry& entry : entries_of(AT_FDCWD, folder)) {
      const auto matches = [&](std::string_view name) { return matches_name(name, entry.name); };
      if (entry.kind == FolderEntry::Kind::Link) continue;
      if (entry.name == ".git") {
        hide_if_it_logs_in(resolve(join_path(folder, ".git/config")));
      } else if (entry.kind == FolderEntry::Kind::Folder) {
        hide_credentials(join_path(folder, entry.name));
      } else if (std::ranges::any_of(kNames, matches)) {
        hide(resolve(join_path(folder, entry.name)));
      }
    }
  }

  // A private skill or plug-in is often cloned from a URL with a token in it.
  void hide_if_it_logs_in(ResolvedPath git_config) {
    if (mask_credentials(home_.read(git_config).value_or("")).count > 0)
      hide(std::move(git_config));
  }

  const Policy& policy_;
  const Agent& agent_;
  const AgentProfile& profile_;
  HostFacts& host_;
  AgentHome home_;
};

}  // namespace

void survey_agent(const Policy& policy, HostFacts& host) {
  if (policy.agent) AgentSurvey(policy, *policy.agent, host).run();
  survey_endpoints(policy, host);
}

}  // namespace corral
