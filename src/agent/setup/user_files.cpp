#include "agent/setup/user_files.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "host/writable_history.h"
#include "policy/glob.h"

namespace corral::agent {
namespace {

constexpr std::size_t kMaxUserFileBytes = 1 << 20;
constexpr off_t kLargestListedHome = 32 << 10;

// Within one writable folder a link gains a sandbox nothing: it could have copied the file.
bool may_be_planted(const Link& link, const std::string& target,
                    const std::vector<std::string>& once_writable) {
  return host::was_writable(once_writable, link.path) &&
         std::ranges::none_of(once_writable, [&](const std::string& folder) {
           return is_within(link.path, folder) && is_within(target, folder);
         });
}

bool denies_file(const policy::FileRule& rule, const std::string& path) {
  if (rule.access != policy::Access::Deny) return false;
  const std::string folder = is_within(path, rule.path) ? rule.path : resolve(rule.path).path;
  return is_within(path, folder) &&
         (rule.glob.empty() || policy::matches_path(rule.glob + "/**", relative_to(path, folder)));
}

}  // namespace

UserFiles::UserFiles(const host::Locations& locations, const host::Environment& environment,
                     const std::vector<std::string>& once_writable, const policy::Policy& policy)
    : locations_(locations),
      environment_(environment),
      once_writable_(once_writable),
      policy_(policy) {
  const Fd home(open(locations.home.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (auto listing = home ? list_if_small(home, kLargestListedHome) : std::nullopt) {
    home_entries_ = std::move(listing->entries);
  }
}

bool UserFiles::exists(const std::string& path) const {
  if (home_entries_ && is_within(path, locations_.home)) {
    const std::string_view relative = relative_to(path, locations_.home);
    const std::string_view first = relative.substr(0, relative.find('/'));
    const bool is_name = !first.empty() && first != "." && first != "..";
    if (is_name && std::ranges::count(*home_entries_, first, &FolderEntry::name) == 0) return false;
  }
  return access(path.c_str(), F_OK) == 0;
}

std::string UserFiles::variable(const std::string& name) const {
  const auto found = environment_.find(name);
  return found == environment_.end() ? "" : found->second;
}

std::string UserFiles::path_or(const std::string& name, std::string_view fallback) const {
  const std::string value = variable(name);
  return value.starts_with('/') ? normalise(value) : join_path(locations_.home, fallback);
}

std::string UserFiles::in_config(std::string_view relative) const {
  return join_path(path_or("XDG_CONFIG_HOME", ".config"), relative);
}

std::optional<SetupFile> UserFiles::read(const std::string& path) {
  if (!exists(path)) return std::nullopt;
  const ResolvedPath where = resolve(path);
  const auto denies = [&](const policy::FileRule& rule) {
    return denies_file(rule, path) || denies_file(rule, where.path);
  };
  if (where.kind != FileKind::File || std::ranges::any_of(policy_.fs.rules, denies)) {
    return std::nullopt;
  }
  for (const Link& link : where.links) {
    if (!may_be_planted(link, where.path, once_writable_)) continue;
    leave_behind(
        fmt::format("{}, as a sandbox could have made the link {}", shown(path), shown(link.path)));
    return std::nullopt;
  }
  std::optional<std::string> text = read_no_links(AT_FDCWD, where.path, kMaxUserFileBytes);
  if (text)
    return SetupFile{path, std::move(*text), host::was_writable(once_writable_, where.path)};
  const std::string why =
      errno == EFBIG ? "larger than 1 MiB" : std::generic_category().message(errno);
  leave_behind(fmt::format("{} ({})", shown(path), why));
  return std::nullopt;
}

void UserFiles::leave_behind(std::string what, std::string fix) {
  if (std::ranges::count(left_behind_, what, &host::LeftBehind::what) > 0) return;
  left_behind_.push_back({std::move(what), std::move(fix)});
}

std::string UserFiles::shown(std::string_view path) const {
  return abbreviate(path,
                    is_within(path, locations_.home) ? locations_.home : locations_.named_home);
}

}  // namespace corral::agent
