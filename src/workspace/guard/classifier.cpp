// Following candidates, and dating what they come to. verdicts.cpp judges the contents.

#include "workspace/guard/classifier.h"

#include <algorithm>
#include <array>
#include <iterator>

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "git/layout.h"
#include "host/guard_list.h"
#include "workspace/file_system.h"

namespace corral::workspace {
namespace {

std::string folder_around_both(std::string_view base, std::string_view path) {
  std::string_view folder = parent_of(path);
  while (folder.size() > 1 && !is_within(base, folder)) folder = parent_of(folder);
  return std::string(folder);
}

Candidate::Kind kind_of_candidate(git::GitFileKind kind) {
  constexpr std::array kKinds = {Candidate::Kind::GitConfig, Candidate::Kind::Hook,
                                 Candidate::Kind::CommonDir, Candidate::Kind::Plain,
                                 Candidate::Kind::Sequence};
  return kKinds.at(static_cast<std::size_t>(kind));
}

}  // namespace

Classifier::Classifier(const Baseline& baseline, Unlocker* unlocker, std::size_t most_candidates)
    : baseline_(baseline), unlocker_(unlocker), candidates_left_(most_candidates) {}

std::set<std::string> Classifier::git_folders() const {
  std::set<std::string> folders = entered_git_folders_;
  std::erase_if(folders, [](const std::string& folder) { return !git::has_own_objects(folder); });
  return folders;
}

void Classifier::follow(std::vector<Candidate> candidates) {
  std::ranges::move(candidates, std::back_inserter(waiting_));
  for (; !waiting_.empty() && candidates_left_ > 0; --candidates_left_) {
    Candidate candidate = std::move(waiting_.back());
    waiting_.pop_back();
    follow_one(std::move(candidate));
  }
  if (!waiting_.empty()) saw_everything_ = false;
}

// Were a planted link followed, it could have the whole project held.
bool Classifier::passes_links(Candidate& candidate, const std::vector<Link>& links) {
  for (const Link& link : links) {
    trails_.push_back({link.path, candidate.origin});
    const auto seen = look(candidate, link.path);
    if (!seen) continue;
    if (!seen->diversion.empty() && candidate.kind == Candidate::Kind::GitConfig) {
      // The host obeys its own version, which lies behind the link.
      follow_references(
          *seen, git::parse_git_config(read_file(link.target, git::kMaxGitFileBytes).value_or("")));
    }
    if (!seen->is_users) {
      suspect(*seen, "link");
      return false;
    }
    candidate.is_hosts_reference = candidate.is_hosts_reference || seen->file.is_hosts;
    candidate.is_new = candidate.is_new || (seen->is_recent && !seen->file.is_hosts);
  }
  return true;
}

void Classifier::follow_one(Candidate candidate) {
  ResolvedPath where = resolve(candidate.path);
  for (std::string last; where.blocked && unlocker_ != nullptr && where.path != last;) {
    last = where.path;
    unlocker_->unlock(last, 0);
    where = resolve(candidate.path);
  }
  if (!passes_links(candidate, where.links) || candidate.kind == Candidate::Kind::Link) return;
  trails_.push_back({where.path, candidate.origin});
  if (where.blocked) saw_everything_ = false;
  if (where.blocked || where.kind == FileKind::Missing) return;
  const std::string& tree =
      candidate.kind == Candidate::Kind::Hook ? candidate.base : candidate.work_tree;
  if (!followed_.emplace(where.path, candidate.kind, tree, candidate.is_new).second) return;
  if (where.kind == FileKind::Folder) return enter_folder(candidate, where.path);
  if (candidate.kind == Candidate::Kind::GitFolder) return;
  if (const auto seen = look(candidate, where.path)) judge_file(*seen);
}

void Classifier::enter_folder(const Candidate& candidate, const std::string& folder) {
  if (candidate.kind == Candidate::Kind::DotGit || candidate.kind == Candidate::Kind::GitFolder) {
    return enter_git_folder(candidate, folder);
  }
  const auto area = baseline_.scope.area(folder).value_or(plan::GuardSpec::Area::Absent);
  if (area == plan::GuardSpec::Area::Absent) return;
  if (area == plan::GuardSpec::Area::Fixed && host::is_dependency_folder(name_of(folder))) return;
  if (candidate.kind != Candidate::Kind::Plain && candidate.kind != Candidate::Kind::Hook) return;
  const auto list = [&] {
    return read_folder(open_no_links(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY));
  };
  auto entries = list();
  if (!entries && unlocker_ != nullptr) {
    unlocker_->unlock(folder, 0);
    entries = list();
  }
  if (!entries) {
    note_if_failure(folder);
    saw_everything_ = false;
  }
  trails_.push_back({folder, candidate.origin, true});
  for (const FolderEntry& entry : std::move(entries).value_or(std::vector<FolderEntry>{})) {
    if (entry.name.ends_with(git::kInertHookSuffix) && entry.kind != FolderEntry::Kind::Folder)
      continue;
    waiting_.push_back(candidate);
    waiting_.back().path = join_path(folder, entry.name);
    if (candidate.listed.empty()) waiting_.back().listed = folder;
  }
}

// A folder that had git's marks before the run was guarded then, whatever it was called. So was a
// .git, and none got that name without a change to the folder around it.
bool Classifier::may_be_new_git_folder(const std::string& folder) const {
  if (!changed_lately(folder)) return false;
  if (name_of(folder) == ".git" && !changed_lately(std::string(parent_of(folder)))) return false;
  return std::ranges::any_of(git::git_folder_marks(), [&](std::string_view name) {
    return changed_lately(join_path(folder, name));
  });
}

void Classifier::enter_git_folder(const Candidate& candidate, const std::string& folder) {
  Candidate inner = candidate;
  inner.base = git::is_git_folder(folder) ? folder : std::string(parent_of(folder));
  inner.is_new = may_be_new_git_folder(folder);
  inner.is_new_tree = candidate.is_new_tree || inner.is_new;
  // Only the configs, and the way to them, mean something else for another work tree.
  const bool was_entered = !entered_git_folders_.insert(folder).second;
  for (const auto& [name, kind] : git::obeyed_in_git_folder()) {
    if (was_entered && kind != git::GitFileKind::Config && kind != git::GitFileKind::Redirection)
      continue;
    inner.path = join_path(folder, name);
    inner.kind = kind_of_candidate(kind);
    if (!has_entry(join_path(folder, name.substr(0, name.find('/')))) && errno == ENOENT) {
      trails_.push_back({inner.path, inner.origin});
      continue;
    }
    waiting_.push_back(inner);
  }
  for (const std::string& named : baseline_.scope.plan().hook_folders) {
    add_hook_candidates(inner, named, candidate.is_new_tree);
  }
}

void Classifier::add_hook_candidates(const Candidate& from, const std::string& named, bool is_new) {
  if (from.work_tree.empty() && !named.starts_with('/')) return;
  const std::string folder = path_from(from.work_tree, named);
  const std::string target = resolve(folder).path;
  // A folder that holds the work tree holds more than hooks.
  const bool holds_more = is_within(from.work_tree, target) || baseline_.scope.is_top(target);
  for (std::string& path : git::hook_paths(folder, holds_more)) {
    waiting_.push_back({.path = std::move(path),
                        .kind = Candidate::Kind::Hook,
                        .base = from.work_tree,
                        .is_new = is_new,
                        .origin = from.origin,
                        .is_hosts_reference = from.is_hosts_reference});
  }
}

bool Classifier::changed_lately(const std::string& path) const {
  struct stat status {};
  return baseline_.presumption != Presumption::All && lstat(path.c_str(), &status) == 0 &&
         has_changed_since(status, baseline_.start);
}

// Renaming a folder leaves the times of its files alone, but marks it and the folder around it.
FileMoment Classifier::time_of_move(const std::string& path, std::string_view base) const {
  FileMoment latest = 0;
  for (std::string folder(parent_of(path)); folder.size() > base.size();
       folder = parent_of(folder)) {
    struct stat status {};
    if (changed_lately(folder) && changed_lately(std::string(parent_of(folder))) &&
        lstat(folder.c_str(), &status) == 0) {
      latest = std::max(latest, changed_time(status));
    }
  }
  return latest;
}

// A file that an earlier sweep passed over lay where it was not guarded, as among packages, and any
// folder around it may have brought it here.
bool Classifier::may_have_moved(const Sighting& seen) const {
  const bool was_passed_over = seen.file.stamp.changed < baseline_.known.walked_at() &&
                               !seen.candidate.is_hosts_reference &&
                               baseline_.known.at(seen.path) == nullptr;
  return time_of_move(seen.path, was_passed_over ? baseline_.scope.root_of(seen.path)
                                                 : std::string_view(seen.base)) != 0;
}

bool Classifier::is_copy(const Sighting& seen) const {
  // What these two mean depends on where they lie.
  if (seen.candidate.kind == Candidate::Kind::CommonDir) return false;
  if (seen.candidate.kind == Candidate::Kind::DotGit && seen.is_recent) return false;
  if (baseline_.scope.is_forbidden(seen.path)) return false;
  // The top is what the user's tools obey, so nothing gets there as a copy from further down.
  return !baseline_.scope.is_top(seen.base) && baseline_.known.has_twin(seen.file);
}

std::optional<Classifier::Sighting> Classifier::look(const Candidate& candidate,
                                                     const std::string& path) {
  const GuardScope& scope = baseline_.scope;
  const auto area = scope.area(path);
  if (area == plan::GuardSpec::Area::Absent || (!area && !candidate.concerns_git()))
    return std::nullopt;
  if (!area && candidate.kind == Candidate::Kind::Hook) return std::nullopt;
  const FilePlace place(path);
  if (place.open_error == EACCES && unlocker_ != nullptr) {
    unlocker_->unlock(std::string(parent_of(path)), 0);
    return look_at(candidate, FilePlace(path));
  }
  return look_at(candidate, place);
}

// Straight after a look that gave nothing.
bool Classifier::note_if_failure(const std::string& path) {
  const int code = errno;
  if (!is_failure_to_look(code)) return false;
  failures_.emplace_back(SystemError("look at " + path, code).what());
  saw_everything_ = false;
  return true;
}

std::optional<Classifier::Sighting> Classifier::look_at(const Candidate& candidate,
                                                        const FilePlace& place) {
  const auto status = place.status();
  const std::string& path = place.path;
  if (!status) {
    saw_everything_ &= errno == ENOENT;
    note_if_failure(path);
    return std::nullopt;
  }
  Sighting seen{candidate, path, folder_around_both(candidate.base, path)};
  seen.is_recent =
      baseline_.presumption != Presumption::All && has_changed_since(*status, baseline_.start);
  const KnownFile* known = baseline_.known.at(path);
  const bool was_seen = known != nullptr && known->was_seen;
  if (known != nullptr) baseline_.known.mark_seen(path);
  if (known != nullptr && known->stamp == FileStamp::of(*status)) {
    seen.file = *known;
    seen.is_users = true;
    if (!seen.file.body && candidate.kind != Candidate::Kind::Plain) {
      seen.file.body = place.read(git::kMaxGitFileBytes);
      if (!seen.file.body) note_if_failure(path);
    }
    return seen;
  }
  const bool is_config = candidate.kind == Candidate::Kind::GitConfig && S_ISREG(status->st_mode);
  seen.file = {.role = std::string(relative_to(path, seen.base)),
               .stamp = FileStamp::of(*status),
               .body = place.read(is_config ? git::kMaxGitFileBytes : KnownFiles::kMaxBodyBytes),
               .is_git_config = is_config,
               .was_seen = true};
  const std::optional<FileBody>& body = seen.file.body;
  if (!body) note_if_failure(path);
  if (body && S_ISLNK(body->mode) &&
      parent_of(body->bytes) == baseline_.scope.plan().links_folder()) {
    seen.diversion = name_of(body->bytes);
    return seen;
  }
  // It may have been written while it was read.
  const CoverState cover = baseline_.cover_state ? baseline_.cover_state(path) : CoverState::None;
  const auto after = place.status();
  const bool is_steady = after && FileStamp::of(*after) == seen.file.stamp;
  if (cover == CoverState::Changing || (cover == CoverState::Covered && !is_steady)) return {};
  seen.file.was_kept = cover == CoverState::Covered && seen.is_recent;
  // The guard writes under a cover too, and has then noted that content.
  const bool is_guards =
      known != nullptr && known->was_kept && !known->is_hosts && known->body == body;
  seen.file.is_hosts = seen.file.was_kept && !is_guards;
  seen.is_users = cover == CoverState::Covered;
  decide_owner(seen, is_steady, was_seen);
  return seen;
}

void Classifier::decide_owner(Sighting& seen, bool is_steady, bool was_seen) {
  const Candidate& candidate = seen.candidate;
  const auto area = baseline_.scope.area(seen.path);
  const bool goes_by_age =
      baseline_.presumption == Presumption::ByAge || candidate.is_hosts_reference;
  const bool is_old = goes_by_age && is_steady && !was_seen && !seen.is_recent &&
                      !candidate.is_new && !may_have_moved(seen);
  if (seen.is_users || baseline_.presumption == Presumption::All || is_old ||
      area != plan::GuardSpec::Area::Open) {
    seen.is_users = true;
    if (area && !baseline_.known.remember(seen.path, seen.file)) saw_everything_ = false;
    return;
  }
  const KnownFile* known = baseline_.known.at(seen.path);
  const bool is_unchanged =
      known != nullptr && known->body && seen.file.body && seen.file.body->acts_like(*known->body);
  const bool is_allowed = is_unchanged || baseline_.scope.is_lifted(seen.path, candidate);
  seen.is_copy = !is_allowed && is_copy(seen);
  seen.is_users = is_allowed || seen.is_copy;
  // So that a later edit has a version to fall back on.
  if (seen.is_copy && candidate.kind == Candidate::Kind::Plain && is_steady && known == nullptr) {
    baseline_.known.remember(seen.path, seen.file);
  }
}

}  // namespace corral::workspace
