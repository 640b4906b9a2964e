#include "agent/survey_agent.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "agent/agent_home.h"
#include "agent/endpoints/endpoints.h"
#include "agent/login_file.h"
#include "agent/mcp_servers.h"
#include "agent/own_sandbox.h"
#include "agent/project_memory.h"
#include "agent/settings_text.h"
#include "agent/setup_search.h"
#include "agent/text_masking.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/rewrite.h"
#include "base/text.h"
#include "git/worktrees.h"
#include "host/bridge_facts.h"

namespace corral::agent {
namespace {

constexpr std::string_view kSandboxNote = R"(# This session runs in a corral sandbox

Files that were not granted are missing or read-only, and hosts that were not allowed do not resolve
or answer 403. That is intended, so do not work around it. If the task needs more, tell the user
what and why. They can allow a host at once with `corral allow HOST` in another terminal, or start
corral again with `--allow HOST`, `--allow preset:npm`, `--ro PATH` or `--rw PATH`. A server on
their localhost needs `--allow localhost:PORT`, a server of yours that they are to open `--publish
PORT`, and Chromium's own sandbox `--nested`. If replacing a file such as .mcp.json gives EBUSY,
write it in place or use mv. What you write beside the project does not reach them. git over SSH
needs `--git-ssh`, signing `--sign`, and an MCP server's own token `--mcp NAME@HOST`.
)";

template <typename Value>
Value value_for(const std::map<std::string, Value>& map, const std::string& key) {
  const auto found = map.find(key);
  return found == map.end() ? Value() : found->second;
}

std::size_t replace_in_values(protocol::ValueTree& settings, std::string_view from,
                              std::string_view to) {
  std::size_t count = replace_all(settings.text, from, to);
  if (count > 0) settings.kind = protocol::ValueTree::Kind::Text;
  for (protocol::ValueTree& child : settings.children) count += replace_in_values(child, from, to);
  return count;
}

// A user who has turned their key down in Claude Code wants their subscription to pay. It knows a
// key by its last 20 characters, which inside are the placeholder's.
void keep_key_refusal(const protocol::ValueTree& settings, const host::Environment& host,
                      SettingsEdits& edits) {
  constexpr std::size_t kKnownPart = 20;
  const std::string set = value_for(host, "ANTHROPIC_API_KEY");
  std::string_view key = trim(set);
  key.remove_prefix(key.size() - std::min(key.size(), kKnownPart));
  const std::vector<protocol::ValueTree>& refused =
      settings["customApiKeyResponses"]["rejected"].children;
  if (key.empty() || std::ranges::count(refused, key, &protocol::ValueTree::text) == 0) return;
  edits.overlays.emplace_back(
      R"({"customApiKeyResponses": {"approved": [], "rejected": ["er-ANTHROPIC_API_KEY"]}})");
}

class AgentSurvey {
 public:
  AgentSurvey(const policy::Policy& policy, const policy::Agent& agent, host::HostFacts& host)
      : policy_(policy),
        agent_(agent),
        profile_(*agent.profile),
        host_(host),
        home_(profile_, host.locations, host.environment, host.once_writable),
        mounts_(policy, host, home_),
        references_(policy, host, home_, mounts_),
        projects_{host.locations.project, git::main_work_tree(host.locations.project)} {}

  void run(const CommandLine& command) {
    if (profile_.login) find_login(*profile_.login);
    for (const std::string& pattern : profile_.settings) {
      for (const std::string& path : expand_profile_path(pattern, home_)) carry_settings(path);
    }
    for (const auto& [path, text] : profile_.with_key) {
      if (host_.agent.files.contains(path)) continue;
      const std::string overlay = key_overlay(path);
      host_.agent.files[path] = {overlay.empty() ? std::nullopt : std::optional(overlay)};
    }
    if (profile_.login) host_.agent.files.try_emplace(profile_.login->file);
    for (const std::string& path : profile_.instructions) carry_instructions(path);
    carry_memory();
    hide_stored_keys();

    const SetupSearch search{profile_, host_, home_, mounts_, references_};
    search.show_listed();
    search.show_inherited();
    search.follow_arguments(command);
    search.follow_variables(policy_);
    references_.finish();
    // Last, as what has come along by now is not lacking.
    search.check_project_files();
    references_.finish();
    turn_own_sandbox_off(policy_, host_, home_, references_, command);
  }

 private:
  [[nodiscard]] std::string shown(std::string_view path) const { return mounts_.shown(path); }

  [[nodiscard]] Referrer referrer(const std::string& path, const ResolvedPath& source) const {
    return references_.referrer_at(join_path(host_.locations.home, path), source.path);
  }

  void hide_stored_keys() {
    for (const policy::AgentKey& key : profile_.keys) {
      for (const auto& [path, field] : key.stored) {
        if (std::ranges::count(profile_.settings, path) > 0) continue;
        mounts_.hide(resolve(home_.locate(path)));
      }
    }
  }

  void find_login(const policy::LoginProfile& profile) {
    const ResolvedPath where = resolve(home_.locate(profile.file));
    // A missing one too, as the user may log in during the run.
    if (where.kind == FileKind::File || (where.kind == FileKind::Missing && !where.blocked)) {
      host_.known.push_back({host::KnownPath::Role::Credential, where});
    }
    if (!mounts_.is_reached_safely(where)) return;
    host::LoginFacts login{agent_.profile, {.file = where.path, .account = host_.account.name}};
    for (const std::string& lock : profile.locks) login.host.locks.push_back(home_.locate(lock));
    // A moved folder has an item of another name.
    if (!home_.is_moved(profile.file)) login.host.keychain = profile.keychain;
    LoginFile found = LoginFile::read(login.host, profile.fields);
    if (found.access_token().empty() && !std::exchange(login.host.keychain, "").empty()) {
      found = LoginFile::read(login.host, profile.fields);
    }
    login.own.file =
        resolve(join_path(host_.locations.project_state, "logins/" + agent_.name + ".json")).path;
    if (const LoginFile own = LoginFile::read(login.own, profile.fields); own.replaces(found)) {
      login.found = host::LoginFacts::Found::MadeInside;
      host_.agent.stand_in = own.stand_in(profile.keep);
    } else if (!found.access_token().empty()) {
      login.found = host::LoginFacts::Found::OnHost;
      host_.agent.stand_in = found.stand_in(profile.keep);
    }
    host_.agent.login = std::move(login);
  }

  // What the profile adds to a file when there is a key and no login.
  [[nodiscard]] std::string key_overlay(const std::string& path) const {
    if (host_.agent.login && host_.agent.login->found != host::LoginFacts::Found::None) return {};
    for (const policy::AgentKey& key : profile_.keys) {
      const auto secret = std::ranges::find(policy_.secrets, key.name, &policy::Secret::name);
      if (secret == policy_.secrets.end() ||
          (secret->optional && trim(value_for(host_.environment, key.name)).empty())) {
        continue;
      }
      std::string text = value_for(profile_.with_key, path);
      replace_all(text, "{key}", policy::placeholder_for(key.name));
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

  [[nodiscard]] ResolvedPath find_named_settings(const policy::Setting<std::string>& named) const {
    ResolvedPath where = resolve(named.value);
    if (home_.read(where)) return where;
    const std::string link = home_.doubtful_link(where);
    throw policy::error_at(named.origin,
                           link.empty() ? shown(named.value) + " is not a file that can be read"
                                        : shown(link) + " is a link that a sandbox could have made",
                           {{"fix", "name the agent's settings file itself"}});
  }

  void carry_settings(const std::string& path) {
    SettingsEdits edits{value_for(profile_.pick, path),
                        value_for(profile_.drop, path),
                        {value_for(profile_.home_files, path), key_overlay(path)},
                        projects_};
    const bool has_key_overlay = !edits.overlays.back().empty();
    std::erase(edits.overlays, "");
    std::optional<ResolvedPath> source = mounts_.find_source(path);
    const bool is_named = agent_.settings && path == profile_.settings.front();
    if (is_named) source = find_named_settings(*agent_.settings);
    host::CarriedFile& file = host_.agent.files[path];
    if (has_key_overlay) {
      const SettingsFormat format = settings_format(path, edits.overlays.back());
      protocol::ValueTree settings{protocol::ValueTree::Kind::Object};
      edit_settings(format, settings, edits);
      file.text = write_settings(format, settings);
    }
    const std::optional<std::string> text = source ? read_source(*source) : std::nullopt;
    if (!source || !text) return;
    try {
      file = copy_of_settings(path, *source, *text, edits);
    } catch (const Error& fault) {
      if (is_named) throw;
      host_.agent.warnings.push_back(
          fmt::format("{}, so {} runs without that file", fault.what(), agent_.name));
    }
  }

  host::CarriedFile copy_of_settings(const std::string& path, const ResolvedPath& source,
                                     const std::string& text, SettingsEdits edits) {
    const SettingsFormat format = settings_format(path, text);
    const policy::Origin origin{.source = shown(source.path), .line = 1};
    protocol::ValueTree settings = parse_settings(format, text, origin);
    const bool is_edited = !edits.pick.empty() || !edits.drop.empty() || !edits.overlays.empty();
    if (is_edited && settings.kind != protocol::ValueTree::Kind::Object) {
      throw policy::error_at(origin, "not a map of settings", {{"fix", "correct that file"}});
    }
    policy::TextMap keys;
    for (const policy::AgentKey& key : profile_.keys) {
      if (!key.stored.contains(path)) continue;
      const std::string value = stored_value(format, settings, key.stored.at(path));
      if (is_literal_key(value)) keys.try_emplace(value, policy::placeholder_for(key.name));
    }
    if (path == ".claude.json") keep_key_refusal(settings, host_.environment, edits);
    edit_settings(format, settings, edits);
    bridge_mcp_servers(settings, source.path);
    std::size_t masked = 0;
    for (const auto& [value, placeholder] : keys) {
      masked += replace_in_values(settings, value, placeholder);
    }
    // First, so that a file which only holds an endpoint's key is no longer referred to.
    references_.edit_for_endpoints(settings, source.path);
    references_.add_settings(settings, referrer(path, source));
    masked += references_.mask(settings, source.path);
    return {write_settings(format, settings), source.path, masked};
  }

  // Those that --mcp names run elsewhere, so neither their files nor their tokens come along.
  void bridge_mcp_servers(protocol::ValueTree& settings, const std::string& file) {
    for (const policy::Setting<std::string>& entry : policy_.mcp) {
      const std::string name = entry.value.substr(0, entry.value.find('@'));
      for (const FieldPath& place : find_mcp_server(settings, name, projects_)) {
        replace_mcp_command(settings, place, host::kMcpStub);
        if (!host_.bridges) host_.bridges = std::make_shared<host::BridgeFacts>();
        host_.bridges->mcp_files.emplace(name, file);
      }
    }
  }

  host::CarriedFile copy_of_prose(const std::string& path, const std::string& place) {
    const std::optional<ResolvedPath> source = mounts_.find_source(path);
    std::optional<std::string> text = source ? read_source(*source) : std::nullopt;
    if (!source || !text) return {};
    if (!place.empty()) references_.add_instructions(*text, referrer(place, *source));
    MaskedNames names;
    mask_prose(*text, names);
    return {std::move(text), source->path, names.size()};
  }

  // The first is made even if the user has none.
  void carry_instructions(const std::string& path) {
    host::CarriedFile& file = host_.agent.files[path] = copy_of_prose(path, path);
    if (file.text || path == profile_.instructions.front()) {
      file.text = (file.text ? *file.text + "\n" : "").append(kSandboxNote);
    }
  }

  // Copies, so that the agent can go on with them. It wrote them itself, so they bring nothing.
  void carry_memory() {
    const std::optional<MemoryFolders> folders =
        find_project_memory(profile_, host_.locations, home_);
    if (!folders) return;
    for (const std::string& path : expand_profile_path(folders->on_host + "/*.md", home_)) {
      host_.agent.files[join_path(folders->inside, name_of(path))] = copy_of_prose(path, "");
    }
  }

  const policy::Policy& policy_;
  const policy::Agent& agent_;
  const policy::AgentProfile& profile_;
  host::HostFacts& host_;
  AgentHome home_;
  SetupMounts mounts_;
  SetupReferences references_;
  std::vector<std::string> projects_;
};

}  // namespace

void survey_agent(const policy::Policy& policy, host::HostFacts& host,
                  const std::vector<std::string>& command) {
  if (policy.agent) {
    AgentSurvey(policy, *policy.agent, host).run(agents_own_command(*policy.agent, command));
  }
  survey_endpoints(policy, host);
}

}  // namespace corral::agent
