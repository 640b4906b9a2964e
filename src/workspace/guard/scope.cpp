#include "workspace/guard/scope.h"

#include <unistd.h>

#include <algorithm>
#include <unordered_map>

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "git/layout.h"
#include "host/guard_list.h"
#include "host/private_paths.h"
#include "plan/grant.h"
#include "policy/glob.h"
#include "workspace/guard/platform.h"

namespace corral::workspace {
namespace {

template <typename Map>
const typename Map::value_type* innermost_around(const Map& map, std::string_view path) {
  for (; path.size() > 1; path = parent_of(path)) {
    if (const auto found = map.find(path); found != map.end()) return &*found;
  }
  return nullptr;
}

// By their first name.
const std::vector<std::string_view>* listed_entries(const std::string& folded_name) {
  static const auto kEntries = [] {
    std::unordered_map<std::string_view, std::vector<std::string_view>> all;
    for (const std::string_view entry : host::guarded_entries("./")) {
      all[entry.substr(0, entry.find('/'))].push_back(entry);
    }
    return all;
  }();
  const auto found = kEntries.find(folded_name);
  return found == kEntries.end() ? nullptr : &found->second;
}

bool begins_at(std::string_view path, std::string_view folded_name) {
  return host::fold_case(path.substr(0, path.find('/'))) == folded_name;
}

template <typename Map>
void move_keys(Map& map, const FolderMove& move) {
  Map moved;
  for (auto& [key, value] : map) {
    std::string path = key;
    move.apply(path);
    moved.emplace(std::move(path), value);
  }
  map = std::move(moved);
}

// git writes through a link in its own folder, and obeys a repository in a private home. One of the
// guard's own links may have been given any name.
void add_link_candidate(const plan::GuardSpec& plan, const std::string& folder,
                        const std::string& name, std::vector<Candidate>& candidates) {
  constexpr std::string_view kDotGitName = "/.git/";
  Candidate candidate{join_path(folder, name), Candidate::Kind::Link, folder};
  if (const std::size_t at = candidate.path.rfind(kDotGitName); at != std::string::npos) {
    if (git::is_gits_trial_link(candidate.path)) return;
    candidate.base.resize(at + kDotGitName.size() - 1);
    if (name_of(folder) == "hooks") candidate.listed = folder;
  } else if (const auto target = read_link(candidate.path);
             target && !host::names_project_state(*target) &&
             parent_of(*target) != plan.links_folder()) {
    return;
  }
  candidates.push_back(std::move(candidate));
}

}  // namespace

void FolderMove::apply(std::string& path) const {
  if (is_within(path, from)) path.replace(0, from.size(), to);
}

GuardScope::GuardScope(const plan::GuardSpec& plan) : plan_(plan) {
  for (const auto& [path, reach] : plan.roots) {
    roots_.push_back({path, path, open_no_links(AT_FDCWD, path, kPathOnly)});
  }
}

void GuardScope::add_roots(const plan::GuardSpec& more) {
  plan_ = plan::with_roots_of(std::move(plan_), more);
  for (const auto& [path, reach] : more.roots) {
    roots_.push_back({path, path, open_no_links(AT_FDCWD, path, kPathOnly)});
  }
  std::ranges::sort(roots_, {}, &Root::inside);
}

std::vector<FolderMove> GuardScope::follow_moves() {
  std::vector<FolderMove> moves;
  for (const Root& root : roots_) {
    const FolderMove move{root.path, current_path_of(root.folder.get())};
    if (!move.to.starts_with('/') || move.to == move.from) continue;
    for (Root& each : roots_) move.apply(each.path);
    move_keys(plan_.roots, move);
    move_keys(plan_.areas, move);
    for (auto* paths : {&plan_.lifted, &plan_.forbidden}) {
      for (std::string& path : *paths) move.apply(path);
    }
    moves.push_back(move);
  }
  return moves;
}

bool GuardScope::guard_hooks_anywhere(const std::set<std::string>& folders) {
  for (const std::string& folder : folders) {
    for (const std::string& path : git::hook_paths(normalise("/" + folder), true)) {
      plan_.hooks_anywhere.push_back(path.substr(1));
    }
  }
  return !folders.empty();
}

std::string_view GuardScope::root_of(std::string_view path) const {
  const auto* root = innermost_around(plan_.roots, path);
  return root == nullptr ? std::string_view("/") : root->first;
}

std::string GuardScope::path_inside(std::string_view path) const {
  for (auto root = roots_.rbegin(); root != roots_.rend(); ++root) {
    if (is_within(path, root->path))
      return root->inside + std::string(path.substr(root->path.size()));
  }
  return "";
}

bool GuardScope::is_denied(std::string_view path) const {
  const std::string inside = path_inside(path);
  return std::ranges::any_of(plan_.denied, [&](const plan::GuardSpec::Denied& denied) {
    return is_within(inside, denied.path) &&
           (denied.glob.empty() ||
            policy::matches_path(denied.glob + "/**", relative_to(inside, denied.path)));
  });
}

bool GuardScope::is_forbidden(std::string_view path) const {
  return std::ranges::any_of(plan_.forbidden, [&](const auto& it) { return is_within(path, it); });
}

std::vector<std::string> GuardScope::roots() const {
  std::vector<std::string> folders;
  folders.reserve(plan_.roots.size());
  for (const auto& [folder, how_far] : plan_.roots) folders.push_back(folder);
  return folders;
}

std::optional<plan::GuardSpec::Area> GuardScope::area(std::string_view path) const {
  const auto* around = innermost_around(plan_.areas, path);
  return around == nullptr ? std::nullopt : std::optional(around->second);
}

std::optional<plan::GuardSpec::Reach> GuardScope::reach(std::string_view path) const {
  const auto* root = innermost_around(plan_.roots, path);
  return root == nullptr ? std::nullopt : std::optional(root->second);
}

std::string_view GuardScope::below_root(std::string_view path) const {
  const auto* root = innermost_around(plan_.roots, path);
  return root == nullptr ? path : relative_to(path, root->first);
}

bool GuardScope::is_walked(std::string_view path) const {
  if (area(path).value_or(plan::GuardSpec::Area::Absent) == plan::GuardSpec::Area::Absent)
    return false;
  return reach(path) != plan::GuardSpec::Reach::Top || is_within(below_root(path), ".git");
}

bool GuardScope::is_top(std::string_view folder) const {
  return plan_.roots.contains(name_of(folder) == ".git" ? parent_of(folder) : folder);
}

bool GuardScope::is_lifted(std::string_view path, const Candidate& candidate) const {
  return std::ranges::any_of(plan_.lifted, [&](const std::string& named) {
    return named == path || (!candidate.listed.empty() && is_within(named, candidate.listed) &&
                             is_within(path, named));
  });
}

bool GuardScope::is_bulk(std::string_view folder) const {
  return std::ranges::any_of(split(below_root(folder), '/'), [](std::string_view name) {
    return name == ".git" || host::is_dependency_folder(name);
  });
}

std::vector<Candidate> GuardScope::standing_candidates() const {
  std::vector<Candidate> candidates;
  candidates.reserve(plan_.followed.size() + plan_.forbidden.size());
  for (const std::string& path : plan_.forbidden) {
    candidates.push_back({path, Candidate::Kind::Plain, std::string(parent_of(path))});
  }
  for (const std::string& file : plan_.followed) {
    candidates.push_back({file, Candidate::Kind::GitConfig, std::string(parent_of(file))});
  }
  if (!area(plan_.home) && std::ranges::none_of(plan_.roots, [&](const auto& root) {
        return is_within(root.first, plan_.home + "/.config");
      })) {
    return candidates;
  }
  for (const std::string_view entry : host::guarded_entries("~/")) {
    std::string path = join_path(plan_.home, entry);
    if (area(path) != plan::GuardSpec::Area::Open) continue;
    candidates.push_back({std::move(path), Candidate::Kind::Plain, plan_.home});
  }
  return candidates;
}

std::vector<Candidate> GuardScope::candidates_in(const std::string& folder,
                                                 const std::vector<FolderEntry>& entries) const {
  std::vector<Candidate> candidates;
  git::GitMarks marks;
  for (const FolderEntry& entry : entries) {
    const std::string name = host::fold_case(entry.name);
    marks.add(name, entry.kind == FolderEntry::Kind::Folder);
    const auto* listed = listed_entries(name);
    if (listed == nullptr) continue;
    // In the host's spelling: only the file system knows whether that is this entry.
    for (const std::string_view path : *listed) {
      const auto kind =
          host::is_policy_name(path) ? Candidate::Kind::Policy : Candidate::Kind::Plain;
      candidates.push_back({join_path(folder, path), kind, folder});
    }
  }
  if (!candidates.empty() && !plan_.roots.contains(folder) &&
      (reach(folder) != plan::GuardSpec::Reach::Everything || is_bulk(folder))) {
    candidates.clear();
  }
  for (const FolderEntry& entry : entries) {
    if (entry.kind == FolderEntry::Kind::Link)
      add_link_candidate(plan_, folder, entry.name, candidates);
  }
  for (const std::string& hook : plan_.hooks_anywhere) {
    const auto leads_there = [&](const FolderEntry& it) {
      return begins_at(hook, host::fold_case(it.name));
    };
    if (std::ranges::any_of(entries, leads_there)) {
      candidates.push_back({join_path(folder, hook), Candidate::Kind::Hook, folder});
    }
  }
  if (marks.has_dot_git()) {
    candidates.push_back({folder + "/.git", Candidate::Kind::DotGit, folder, folder});
  }
  if (marks.may_be_git_folder()) {
    candidates.push_back({folder, Candidate::Kind::GitFolder, folder, folder});
  }
  for (Candidate& candidate : candidates) candidate.origin = folder;
  return candidates;
}

std::vector<std::string> GuardScope::subfolders(const std::string& folder,
                                                const std::vector<FolderEntry>& entries) const {
  std::vector<std::string> paths;
  for (const FolderEntry& entry : entries) {
    if (entry.kind != FolderEntry::Kind::Folder) continue;
    std::string path = join_path(folder, entry.name);
    if (is_walked(path) && !plan_.roots.contains(path)) paths.push_back(std::move(path));
  }
  return paths;
}

bool GuardScope::is_telling_name(std::string_view name) const {
  const std::string folded = host::fold_case(name);
  return git::GitMarks().add(folded, false) || listed_entries(folded) != nullptr ||
         std::ranges::any_of(plan_.hooks_anywhere,
                             [&](const std::string& hook) { return begins_at(hook, folded); });
}

}  // namespace corral::workspace
