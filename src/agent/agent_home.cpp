#include "agent/agent_home.h"

#include <algorithm>

#include "agent/settings_text.h"
#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/shortage.h"
#include "base/text.h"

namespace corral::agent {

AgentHome::AgentHome(const policy::AgentProfile& profile, const host::Locations& locations,
                     const host::Environment& host, std::vector<std::string> once_writable)
    : home_(locations.home), writable_(std::move(once_writable)) {
  if (!is_within(locations.home, locations.project)) writable_.push_back(locations.project);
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
  std::optional<std::string> text = read_no_links(AT_FDCWD, where.path, kMaxSettingsBytes);
  if (!text) throw_if_shortage("read", where.path);
  return text;
}

bool is_literal_key(std::string_view value) {
  return !value.empty() && !value.starts_with('$') && !value.starts_with('{') &&
         !value.starts_with(policy::placeholder_for("")) &&
         std::ranges::all_of(value, [](char letter) { return letter > ' '; });
}

std::string own_profile_path(const host::Locations& locations, std::string_view agent) {
  return join_path(locations.config, "agents/").append(agent).append(".yaml");
}

std::optional<policy::Secret> find_agent_key(const policy::AgentKey& key, const AgentHome& home,
                                             const host::Environment& host) {
  if (const auto set = host.find(key.name); set != host.end() && !trim(set->second).empty()) {
    return policy::Secret{.words = {key.name}};
  }
  for (const auto& [file, field] : key.stored) {
    const std::string path = home.locate(file);
    if (is_literal_key(stored_value(file, home.read(resolve(path)).value_or(""), field))) {
      return policy::Secret{.source = policy::Secret::Source::File, .words = {path, field}};
    }
  }
  return std::nullopt;
}

}  // namespace corral::agent
