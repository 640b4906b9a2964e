#include "agent/setup_mounts.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "agent/references.h"
#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "host/locations.h"
#include "host/rule_paths.h"
#include "policy/glob.h"

namespace corral::agent {
namespace {

bool has_folder_around(const std::set<std::string, std::less<>>& folders, std::string_view path) {
  for (; path.size() > 1; path = parent_of(path)) {
    if (folders.contains(path)) return true;
  }
  return false;
}

bool is_credentials_name(std::string_view name) {
  constexpr auto kNames = std::to_array<std::string_view>({".netrc",
                                                           ".npmrc",
                                                           ".pypirc",
                                                           ".pgpass",
                                                           ".envrc",
                                                           ".git-credentials",
                                                           ".credentials.json",
                                                           "credentials",
                                                           "credentials.json",
                                                           "auth.json",
                                                           "token",
                                                           ".token",
                                                           "token.json",
                                                           "tokens.json",
                                                           "secrets.json",
                                                           "secrets.yaml",
                                                           "secrets.toml",
                                                           "id_rsa",
                                                           "id_ecdsa",
                                                           "id_ed25519"});
  return std::ranges::count(kNames, name) > 0 || name.starts_with("client_secret") ||
         name.ends_with(".key") || name.ends_with(".p12") || name.ends_with(".pfx") ||
         name.ends_with(".env") ||
         (name.starts_with(".env.") && !name.ends_with("example") && !name.ends_with("sample"));
}

bool holds_packages(std::string_view name) {
  return name == "node_modules" || name == "site-packages" || name == "__pycache__";
}

// A skill's deeper pages are reference material, of which there can be much.
bool is_worth_reading(std::string_view folder, std::string_view name) {
  if (is_markdown_name(name)) return folder.empty();
  return is_script_name(name) || is_settings_name(name) || name.ends_with(".pem") ||
         name.find('.') == std::string_view::npos;
}

void add_setup_entry(std::string_view folder, const FolderEntry& entry, bool is_published,
                     FolderContents& contents) {
  const auto path = [&] { return folder.empty() ? entry.name : join_path(folder, entry.name); };
  if (entry.kind == FolderEntry::Kind::Link) {
    if (!is_published) contents.links.push_back(path());
  } else if (entry.name == ".git") {
    // A private skill or plug-in is often cloned from a URL with a token in it.
    contents.files.push_back(path() + "/config");
  } else if (is_credentials_name(entry.name)) {
    contents.credentials.push_back(path());
  } else if (!is_published && is_worth_reading(folder, entry.name)) {
    contents.files.push_back(path());
  }
}

}  // namespace

std::optional<FolderContents> list_setup_folder(const std::string& folder, bool is_published,
                                                std::size_t most) {
  FolderContents contents;
  const Fd top = open_no_links(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY);
  if (!top || holds_packages(name_of(folder))) return contents;
  std::size_t seen = 0;
  for (std::vector<std::string> pending(1); !pending.empty();) {
    const std::string inner = std::move(pending.back());
    pending.pop_back();
    const std::vector<FolderEntry> entries =
        inner.empty() ? read_folder(top).value_or(std::vector<FolderEntry>())
                      : entries_of(top.get(), inner);
    seen += entries.size();
    if (seen > most) return std::nullopt;
    for (const FolderEntry& entry : entries) {
      if (entry.kind != FolderEntry::Kind::Folder || entry.name == ".git") {
        add_setup_entry(inner, entry, is_published, contents);
      } else if (!holds_packages(entry.name)) {
        pending.push_back(inner.empty() ? entry.name : join_path(inner, entry.name));
      }
    }
  }
  return contents;
}

SetupMounts::SetupMounts(const policy::Policy& policy, host::HostFacts& host, const AgentHome& home)
    : policy_(policy), profile_(*policy.agent.value().profile), host_(host), home_(home) {
  if (host::can_be_project(host.locations)) granted_.insert(host.locations.project);
  for (const ResolvedPath& where : host::paths_of_rules(policy, host, host::is_grant)) {
    granted_.insert(where.path);
  }
  for (const host::KnownPath& known : host.known) {
    if (known.role == host::KnownPath::Role::System) granted_.insert(known.where.path);
    if (known.role == host::KnownPath::Role::Toolchain) shown_.insert(known.where.path);
  }
  for (const auto* paths : {&profile_.settings, &profile_.instructions}) {
    for (const std::string& path : *paths) keep_private(join_path(host.locations.home, path));
  }
}

void SetupMounts::keep_private(std::string_view folder) {
  while (!is_within(host_.locations.home, folder) && private_folders_.emplace(folder).second) {
    folder = parent_of(folder);
  }
}

std::optional<ResolvedPath> SetupMounts::find_source(const std::string& path) {
  return admit_source(path, resolve(home_.locate(path)));
}

std::optional<ResolvedPath> SetupMounts::admit_source(const std::string& path, ResolvedPath where) {
  if (where.blocked || (where.kind != FileKind::File && where.kind != FileKind::Folder) ||
      is_within(host_.locations.project, where.path)) {
    return std::nullopt;
  }
  guard_if_writable(where);
  if (is_left_out(path) || !admits(where)) return std::nullopt;
  return where;
}

bool SetupMounts::is_left_out(std::string_view path) const {
  return std::ranges::any_of(profile_.without, [&](const std::string& pattern) {
    return policy::matches_path(pattern, path) || is_within(path, pattern);
  });
}

bool SetupMounts::admits(const ResolvedPath& where) {
  const host::RuleTest denies = [](const policy::FileRule& rule) {
    return rule.access == policy::Access::Deny;
  };
  return !where.blocked && (where.kind == FileKind::File || where.kind == FileKind::Folder) &&
         !host::is_within_rule(policy_, host_, denies, where.path) && is_reached_safely(where);
}

bool SetupMounts::is_reached_safely(const ResolvedPath& where) {
  const std::string link = home_.doubtful_link(where);
  if (link.empty()) return true;
  std::string notice = fmt::format(
      "{} is a link that a sandbox could have made, so {} does not get what it leads to",
      shown(link), profile_.name);
  if (std::ranges::count(host_.notices, notice) == 0) host_.notices.push_back(std::move(notice));
  return false;
}

bool SetupMounts::is_granted(std::string_view path) const {
  return has_folder_around(granted_, path);
}

bool SetupMounts::is_shown(std::string_view path) const {
  return has_folder_around(shown_, path);
}

std::string SetupMounts::writable_around(std::string_view path) const {
  std::string widest;
  const auto consider = [&](const std::string& folder) {
    if (is_within(path, folder) && (widest.empty() || folder.size() < widest.size())) {
      widest = folder;
    }
  };
  std::ranges::for_each(host_.once_writable, consider);
  if (host::can_be_project(host_.locations)) consider(host_.locations.project);
  return widest;
}

void SetupMounts::show(const std::string& place, ResolvedPath where, bool one_link) {
  one_link |= std::erase_if(where.links, [&](const Link& link) {
                return private_folders_.contains(link.path) || linked_places_.contains(link.path);
              }) > 0;
  if (one_link && !has_folder_around(linked_places_, place) && !is_shown(place)) {
    where.links.clear();
    keep_private(parent_of(place));
    if (where.path != place)
      where.links.push_back({*linked_places_.insert(place).first, where.path});
  }
  if (where.links.empty() && (is_shown(where.path) || is_granted(where.path))) return;
  shown_.insert(where.path);
  host_.known.push_back(
      {host::KnownPath::Role::Toolchain, std::move(where), profile_.origin.source});
}

void SetupMounts::hide(ResolvedPath where) {
  if (where.kind != FileKind::File) return;
  host_.known.push_back({host::KnownPath::Role::Credential, std::move(where)});
}

void SetupMounts::guard_if_writable(const ResolvedPath& where) {
  if (host::is_within_rule(policy_, host_, host::is_write_grant, where.path) ||
      is_within(where.path, host_.locations.project)) {
    host_.known.push_back({host::KnownPath::Role::Settings, where});
  }
}

void SetupMounts::leave_behind(std::string what, std::string fix) {
  if (std::ranges::count(host_.left_behind, what, &host::LeftBehind::what) > 0) return;
  host_.left_behind.push_back({std::move(what), std::move(fix)});
}

std::string SetupMounts::shown(std::string_view path) const {
  return abbreviate(path, host_.locations.home);
}

}  // namespace corral::agent
