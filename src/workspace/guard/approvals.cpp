#include "workspace/guard/approvals.h"

#include <algorithm>

#include "base/error.h"
#include "base/path.h"
#include "base/rewrite.h"
#include "host/changed_policy.h"
#include "host/guard_list.h"
#include "workspace/guard/fields.h"
#include "workspace/guard/harmless.h"
#include "workspace/guard/merges.h"

namespace corral::workspace {
namespace {

constexpr std::string_view kDisplacedFormat = "corral displaced files 1";
constexpr std::size_t kMaxDisplaced = 2000;
constexpr std::size_t kMaxDisplacedBytes = 8 << 20;

// As git stores it under core.autocrlf.
FileBody with_bare_line_ends(FileBody body) {
  replace_all(body.bytes, "\r\n", "\n");
  return body;
}

}  // namespace

Approvals::Answer Approvals::judge(const std::string& path, const std::optional<FileBody>& before,
                                   const FileBody& after) {
  const auto covers = [&](const FileBody& version) { return adds_no_power(path, version, after); };
  if (covers(before.value_or(FileBody{"", S_IFREG | 0777})) ||
      std::ranges::any_of(
          displaced(), [&](const Displaced& it) { return it.path == path && covers(it.body); })) {
    return Answer::Yes;
  }
  const std::optional<std::vector<FileBody>> committed = history_.versions_of(path);
  if (!committed) return Answer::NotYet;
  const FileBody stored = with_bare_line_ends(after);
  const bool is_committed = std::ranges::any_of(*committed, [&](const FileBody& version) {
    return covers(version) || adds_no_power(path, version, stored);
  });
  if (is_committed) return Answer::Yes;
  if (const auto last = hosts_changes_.find(path);
      last != hosts_changes_.end() && covers(last->second.before) &&
      std::ranges::count(*committed, last->second.after, &FileBody::bytes) > 0) {
    return Answer::Yes;
  }
  std::vector<std::string_view> sides;
  const auto add_side = [&](const FileBody& version) {
    if (S_ISREG(version.mode) && covers({after.bytes, version.mode}))
      sides.push_back(version.bytes);
  };
  if (before) add_side(*before);
  for (const Displaced& earlier : displaced()) {
    if (earlier.path == path) add_side(earlier.body);
  }
  std::ranges::for_each(*committed, add_side);
  return is_clean_merge(after.bytes, std::move(sides)) ? Answer::Yes : Answer::No;
}

// The user's versions that HEAD has come to, the newest first. None replaces an uncommitted edit.
std::optional<std::vector<FileBody>> Approvals::checked_out(const std::string& path,
                                                            const std::optional<FileBody>& now,
                                                            bool waits) try {
  const std::vector<FileBody> committed =
      history_.versions_of(path).value_or(std::vector<FileBody>());
  const auto find = [&](const std::string& bytes) {
    return std::ranges::find(committed, bytes, &FileBody::bytes);
  };
  std::vector<FileBody> found;
  const bool is_there = now && !now->bytes.empty();
  if (committed.size() < (is_there ? 2U : 1U) || (is_there && find(now->bytes) == committed.end()))
    return found;
  const auto versions = history_.checkouts().versions_of(path, waits);
  if (!versions) return std::nullopt;
  for (const std::string& bytes : *versions) {
    const auto version = find(bytes);
    if (version != committed.end() && S_ISREG(version->mode)) found.push_back(*version);
  }
  return found;
} catch (const SystemError&) {
  return std::vector<FileBody>();  // the edit must be held all the same
}

bool Approvals::bring_back_nearest(const std::string& path, std::optional<FileBody>& now,
                                   const FileBody& edited, bool waits) {
  const KnownFile* known = known_.at(path);
  if (now && !S_ISREG(now->mode)) return true;
  if (known != nullptr && (known->is_hosts || !known->body)) return true;
  const std::optional<std::vector<FileBody>> at_head = checked_out(path, now, waits);
  if (!at_head) return false;
  std::optional<FileBody> nearest = now;
  const auto distance = [&](const FileBody& it) { return lines_apart(it.bytes, edited.bytes); };
  for (const Displaced& earlier : displaced()) {
    if (nearest && earlier.is_by_this_run && earlier.path == path && S_ISREG(earlier.body.mode) &&
        distance(earlier.body) < distance(*nearest)) {
      nearest = earlier.body;
    }
  }
  // A conflict holds both sides, and git counts it as a change to HEAD's.
  const bool is_conflict = edited.bytes.find("\n>>>>>>> ") != std::string::npos;
  if (!at_head->empty() && (!nearest || nearest->bytes != at_head->front().bytes) &&
      (!nearest || is_conflict || distance(at_head->front()) <= distance(*nearest))) {
    nearest = at_head->front();
  }
  if (nearest != now)
    accept(path, KnownFile{.stamp = {.changed = current_moment()}, .body = nearest});
  now = std::move(nearest);
  return true;
}

void Approvals::accept(const std::string& path, std::optional<KnownFile> file,
                       const std::string& guarded_path) {
  const KnownFile* earlier = known_.at(path);
  if (earlier != nullptr && (!file || earlier->body != file->body)) {
    note_displaced(host::is_policy_name(name_of(guarded_path)) ? guarded_path : path, *earlier);
  }
  if (!file) return;
  if (file->role.empty()) file->role = earlier != nullptr ? earlier->role : name_of(path);
  file->was_kept = file->was_seen = true;
  known_.remember(path, std::move(*file));
}

void Approvals::accept_from_host(const std::string& path, KnownFile file) {
  // Another run's guard has put its link there.
  if (file.body && S_ISLNK(file.body->mode) &&
      parent_of(file.body->bytes) == plan::GuardSpec{.state = locations_.state}.links_folder()) {
    return;
  }
  const KnownFile* earlier = known_.at(path);
  if (file.role.empty()) file.role = earlier != nullptr ? earlier->role : name_of(path);
  file.was_kept = file.was_seen = file.is_hosts = true;
  if (earlier != nullptr && earlier->body != file.body) {
    hosts_changes_.erase(path);
    if (earlier->body && file.body && !file.is_git_config)
      hosts_changes_.emplace(path, HostsChange{*earlier->body, file.body->bytes});
  }
  if (displaced_) {
    for (Displaced& it : *displaced_) it.is_by_this_run = it.is_by_this_run && it.path != path;
  }
  known_.remember(path, std::move(file));
}

void Approvals::keep_approved(const std::string& path, const std::optional<FileBody>& earlier) {
  if (!host::is_policy_name(name_of(path))) note_displaced(path, {.body = earlier});
}

void Approvals::note_displaced(const std::string& path, const KnownFile& earlier) {
  if (host::is_policy_name(name_of(path))) {
    host::note_changed_policy(locations_, path, earlier.body ? earlier.body->bytes : "");
  }
  if (!earlier.body || earlier.is_git_config) return;
  std::deque<Displaced>& all = displaced();
  std::erase_if(all,
                [&](const Displaced& it) { return it.path == path && it.body == earlier.body; });
  all.push_back({path, *earlier.body, true});
  if (all.size() > kMaxDisplaced) all.pop_front();
  is_saved_ = false;
}

std::deque<Approvals::Displaced>& Approvals::displaced() {
  if (displaced_) return *displaced_;
  displaced_.emplace();
  const std::string bytes =
      read_file(join_path(locations_.project_state, kDisplacedName), 2 * kMaxDisplacedBytes)
          .value_or("");
  for (FieldReader fields(bytes, kDisplacedFormat); fields.has_more();) {
    Displaced file{fields.text(), {fields.text(), static_cast<mode_t>(fields.number())}};
    if (fields.is_sound()) displaced_->push_front(std::move(file));
  }
  return *displaced_;
}

// The newest first.
void Approvals::save() {
  if (std::exchange(is_saved_, true)) return;
  FieldWriter fields(kDisplacedFormat);
  for (auto file = displaced_->rbegin();
       file != displaced_->rend() && fields.bytes().size() < kMaxDisplacedBytes; ++file) {
    fields.text(file->path).text(file->body.bytes).number(file->body.mode);
  }
  try {
    store_file(join_path(locations_.project_state, kDisplacedName), fields.bytes());
  } catch (const SystemError&) {
    return;  // as on a full disk: with less known, a later run only holds more
  }
}

}  // namespace corral::workspace
