#include "agent/agent_home.h"

#include <algorithm>

#include "agent/settings_text.h"
#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"

namespace corral {

AgentHome::AgentHome(const AgentProfile& profile, const Places& places, const Environment& host,
                     std::vector<std::string> once_writable)
    : home_(places.home), writable_(std::move(once_writable)) {
  if (!is_within(places.home, places.project)) writable_.push_back(places.project);
  for (const auto& [variable, moves] : profile.moved_by) {
    const auto folder = host.find(variable);
    if (folder == host.end() || !folder->second.starts_with('/')) continue;
    for (const auto& [from, to] : moves) moves_[from] = normalise(join_path(folder->second, to));
  }
}

std::string AgentHome::locate(std::string_view path) const {
  for (const auto& [from, to] : moves_) {
    if (is_within(path, from)) return normalise(to + std::string(path.substr(from.size())));
  }
  return join_path(home_, path);
}

bool AgentHome::is_moved(std::string_view path) const {
  return locate(path) != join_path(home_, path);
}

std::string AgentHome::doubtful_link(const ResolvedPath& where) const {
  for (const Link& link : where.links) {
    const auto holds_link = [&](const std::string& old) {
      return is_within(parent_of(link.path), old);
    };
    if (std::ranges::any_of(writable_, holds_link)) return link.path;
  }
  return {};
}

std::optional<std::string> AgentHome::read(const ResolvedPath& where) const {
  if (where.kind != FileKind::File || !doubtful_link(where).empty()) return std::nullopt;
  return read_no_links(AT_FDCWD, where.path, kMaxSettingsBytes);
}

bool is_literal_key(std::string_view value) {
  return !value.empty() && !value.starts_with('$') && !value.starts_with('{') &&
         !value.starts_with(placeholder_for("")) &&
         std::ranges::all_of(value, [](char letter) { return letter > ' '; });
}

std::string own_profile_path(const Places& places, std::string_view agent) {
  return join_path(places.config, "agents/").append(agent).append(".yaml");
}

std::optional<Secret> find_agent_key(const AgentKey& key, const AgentHome& home,
                                     const Environment& host) {
  if (const auto set = host.find(key.name); set != host.end() && !trim(set->second).empty()) {
    return Secret{.words = {key.name}};
  }
  for (const auto& [file, field] : key.stored) {
    const std::string path = home.locate(file);
    if (is_literal_key(stored_value(file, home.read(resolve(path)).value_or(""), field))) {
      return Secret{.source = Secret::Source::File, .words = {path, field}};
    }
  }
  return std::nullopt;
}

}  // namespace corral
