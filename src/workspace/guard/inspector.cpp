// Following leads, and dating what they come to. verdicts.cpp judges the contents.

#include "workspace/guard/inspector.h"

#include <algorithm>
#include <iterator>

#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "git/references.h"
#include "host/guard_list.h"

namespace corral {
namespace {

std::string folder_around_both(std::string_view base, std::string_view path) {
  std::string_view folder = parent_of(path);
  while (folder.size() > 1 && !is_within(base, folder)) folder = parent_of(folder);
  return std::string(folder);
}

}  // namespace

Inspector::Inspector(const Baseline& baseline, Unlocker* unlocker, std::size_t most_leads)
    : baseline_(baseline), unlocker_(unlocker), leads_left_(most_leads) {}

void Inspector::follow(std::vector<Lead> leads) {
  std::ranges::move(leads, std::back_inserter(waiting_));
  for (; !waiting_.empty() && leads_left_ > 0; --leads_left_) {
    const Lead lead = std::move(waiting_.back());
    waiting_.pop_back();
    follow_one(lead);
  }
  if (!waiting_.empty()) saw_everything_ = false;
}

void Inspector::follow_one(const Lead& lead) {
  ResolvedPath where = resolve(lead.path);
  for (std::string last; where.blocked && unlocker_ != nullptr && where.path != last;) {
    last = where.path;
    unlocker_->unlock(last, 0);
    where = resolve(lead.path);
  }
  // Were a planted link followed, it could have the whole project held.
  for (const Link& link : where.links) {
    const auto seen = look(lead, link.path);
    if (seen && !seen->is_users) return static_cast<void>(suspect(*seen, "link"));
  }
  if (lead.kind == Lead::Kind::Link) return;
  if (where.blocked) saw_everything_ = false;
  if (where.blocked || where.kind == FileKind::Missing) return;
  const std::string& tree = lead.kind == Lead::Kind::Hook ? lead.base : lead.work_tree;
  if (!followed_.emplace(where.path, lead.kind, tree, lead.is_new).second) return;
  if (where.kind == FileKind::Folder) return enter_folder(lead, where.path);
  if (lead.kind == Lead::Kind::GitFolder) return;
  if (const auto seen = look(lead, where.path)) judge_file(*seen);
}

void Inspector::enter_folder(const Lead& lead, const std::string& folder) {
  if (lead.kind == Lead::Kind::DotGit || lead.kind == Lead::Kind::GitFolder) {
    return enter_git_folder(lead, folder);
  }
  const auto area = baseline_.territory.area(folder).value_or(GuardPlan::Area::Absent);
  if (area == GuardPlan::Area::Absent) return;
  if (area == GuardPlan::Area::Fixed && is_dependency_folder(name_of(folder))) return;
  if (lead.kind != Lead::Kind::Plain && lead.kind != Lead::Kind::Hook) return;
  const auto list = [&] {
    return read_folder(open_no_links(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY));
  };
  auto entries = list();
  if (!entries && unlocker_ != nullptr) {
    unlocker_->unlock(folder, 0);
    entries = list();
  }
  if (!entries) saw_everything_ = false;
  for (const FolderEntry& entry : std::move(entries).value_or(std::vector<FolderEntry>{})) {
    if (entry.name.ends_with(".sample") && entry.kind != FolderEntry::Kind::Folder) continue;
    waiting_.push_back(lead);
    waiting_.back().path = join_path(folder, entry.name);
    if (lead.listed.empty()) waiting_.back().listed = folder;
  }
}

// A folder that had git's marks before the run was guarded then, whatever it was called. So was a
// .git, and none got that name without a change to the folder around it.
bool Inspector::may_be_new_git_folder(const std::string& folder) const {
  if (!changed_lately(folder)) return false;
  if (name_of(folder) == ".git" && !changed_lately(std::string(parent_of(folder)))) return false;
  return changed_lately(folder + "/HEAD") || changed_lately(folder + "/refs") ||
         changed_lately(folder + "/commondir");
}

void Inspector::enter_git_folder(const Lead& lead, const std::string& folder) {
  const auto has = [&](std::string_view name) { return has_entry(join_path(folder, name)); };
  const bool is_marked = has("HEAD") && (has("commondir") || (has("objects") && has("refs")));
  Lead inner = lead;
  inner.base = is_marked ? folder : std::string(parent_of(folder));
  inner.is_new = may_be_new_git_folder(folder);
  inner.is_new_tree = lead.is_new_tree || inner.is_new;
  // Only the configs, and the way to them, mean something else for another work tree.
  const bool was_entered = !entered_git_folders_.insert(folder).second;
  for (const auto& [name, kind] :
       {std::pair("config", Lead::Kind::GitConfig),
        std::pair("config.worktree", Lead::Kind::GitConfig), std::pair("hooks", Lead::Kind::Hook),
        std::pair("commondir", Lead::Kind::CommonDir), std::pair("remotes", Lead::Kind::Plain),
        std::pair("branches", Lead::Kind::Plain),
        std::pair("rebase-merge/git-rebase-todo", Lead::Kind::RebaseList),
        std::pair("rebase-merge/strategy", Lead::Kind::RebaseList),
        std::pair("sequencer/opts", Lead::Kind::RebaseList)}) {
    if (was_entered && kind != Lead::Kind::GitConfig && kind != Lead::Kind::CommonDir) continue;
    const std::string_view entry = name;
    if (!has(entry.substr(0, entry.find('/'))) && errno == ENOENT) continue;
    inner.path = join_path(folder, name);
    inner.kind = kind;
    waiting_.push_back(inner);
  }
  for (const std::string& named : baseline_.territory.plan().hook_folders) {
    add_hook_leads(inner, named, lead.is_new_tree);
  }
}

void Inspector::add_hook_leads(const Lead& from, const std::string& named, bool is_new) {
  if (from.work_tree.empty() && !named.starts_with('/')) return;
  const std::string folder = path_from(from.work_tree, named);
  const std::string target = resolve(folder).path;
  // A folder that holds the work tree holds more than hooks.
  const bool holds_more = is_within(from.work_tree, target) || baseline_.territory.is_top(target);
  for (const std::string_view name :
       holds_more ? guarded_entries("hook/") : std::vector<std::string_view>{""}) {
    waiting_.push_back({join_path(folder, name), Lead::Kind::Hook, from.work_tree, "", is_new});
  }
}

bool Inspector::changed_lately(const std::string& path) const {
  struct stat status {};
  return baseline_.presumption != Presumption::All && lstat(path.c_str(), &status) == 0 &&
         has_changed_since(status, baseline_.start);
}

// Renaming a folder leaves the times of its files alone, but marks it and the folder around it.
bool Inspector::may_have_moved(const Sighting& seen) const {
  for (std::string folder(parent_of(seen.path)); folder.size() > seen.base.size();
       folder = parent_of(folder)) {
    if (changed_lately(folder) && changed_lately(std::string(parent_of(folder)))) return true;
  }
  return false;
}

bool Inspector::is_copy(const Sighting& seen) const {
  // What these two mean depends on where they lie.
  if (seen.lead.kind == Lead::Kind::CommonDir) return false;
  if (seen.lead.kind == Lead::Kind::DotGit && seen.is_recent) return false;
  // The top is what the user's tools obey, so nothing gets there as a copy from further down.
  return !baseline_.territory.is_top(seen.base) && baseline_.known.has_twin(seen.file);
}

std::optional<Inspector::Sighting> Inspector::look(const Lead& lead, const std::string& path) {
  const Territory& territory = baseline_.territory;
  const auto area = territory.area(path);
  if (area == GuardPlan::Area::Absent || (!area && !lead.concerns_git())) return std::nullopt;
  if (!area && lead.kind == Lead::Kind::Hook) return std::nullopt;
  const FilePlace place(path);
  if (place.open_error == EACCES && unlocker_ != nullptr) {
    unlocker_->unlock(std::string(parent_of(path)), 0);
    return look_at(lead, FilePlace(path));
  }
  return look_at(lead, place);
}

std::optional<Inspector::Sighting> Inspector::look_at(const Lead& lead, const FilePlace& place) {
  const auto status = place.status();
  if (!status && errno != ENOENT) saw_everything_ = false;
  if (!status) return std::nullopt;
  const std::string& path = place.path;
  Sighting seen{lead, path, folder_around_both(lead.base, path)};
  seen.is_recent = has_changed_since(*status, baseline_.start);
  const KnownFile* known = baseline_.known.at(path);
  const bool was_seen = known != nullptr && known->was_seen;
  if (known != nullptr) baseline_.known.mark_seen(path);
  if (known != nullptr && known->stamp == FileStamp::of(*status)) {
    seen.file = *known;
    seen.is_users = true;
    if (!seen.file.body && lead.kind != Lead::Kind::Plain)
      seen.file.body = place.read(kMaxGitFileBytes);
    return seen;
  }
  const bool is_config = lead.kind == Lead::Kind::GitConfig && S_ISREG(status->st_mode);
  seen.file = {.role = std::string(relative_to(path, seen.base)),
               .stamp = FileStamp::of(*status),
               .body = place.read(is_config ? kMaxGitFileBytes : KnownFiles::kMaxBodyBytes),
               .is_git_config = is_config,
               .was_seen = true};
  // It may have been written while it was read.
  const auto after = place.status();
  const bool is_steady = after && FileStamp::of(*after) == seen.file.stamp;
  const auto area = baseline_.territory.area(path);
  const bool is_old = baseline_.presumption == Presumption::ByAge && is_steady && !was_seen &&
                      !seen.is_recent && !lead.is_new && !may_have_moved(seen);
  if (baseline_.presumption == Presumption::All || is_old || area != GuardPlan::Area::Open) {
    seen.is_users = true;
    if (area && !baseline_.known.remember(path, seen.file)) saw_everything_ = false;
    return seen;
  }
  const bool is_unchanged =
      known != nullptr && known->body && seen.file.body && seen.file.body->acts_like(*known->body);
  const bool is_allowed = is_unchanged || baseline_.territory.is_lifted(path, lead);
  seen.is_copy = !is_allowed && is_copy(seen);
  seen.is_users = is_allowed || seen.is_copy;
  return seen;
}

}  // namespace corral
