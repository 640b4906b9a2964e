#include "workspace/review/stage/bases.h"

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "host/guard_list.h"
#include "plan/staging.h"
#include "workspace/git/reflog.h"
#include "workspace/git/scratch_git.h"
#include "workspace/review/snapshot/store.h"
#include "workspace/review/warnings/holds.h"

namespace corral::workspace {
namespace {

// The rest of a git folder is git's data. Its commits come across as commits, not as files.
bool is_git_data(const Review& review, const std::string& path) {
  const std::string absolute = join_path(review.project().path, path);
  if (review.git_folder.empty() || absolute == review.git_folder ||
      !is_within(absolute, review.git_folder)) {
    return false;
  }
  const std::string_view inner = relative_to(absolute, review.git_folder);
  const std::string_view first = inner.substr(0, inner.find('/'));
  if (first == "info") return inner == "info/refs";
  return first != "modules" && first != "worktrees" && !host::is_guarded(join_path(".git", first));
}

StageBase first_base(const Review& review, const StageOverlay& overlay, const StagedPath& found) {
  StageBase base{.run = overlay.is_copy ? 0 : static_cast<std::uint32_t>(review.runs.size() - 1)};
  if (overlay.is_copy || review.is_settled) return base;  // the host has made it since
  base.entry = found.host;
  const std::uint64_t changed =
      found.host.exists() ? found.host.changed : found.host_folder_changed;
  // In a nested repository, an earlier run's index may have met a branch that the user moved later.
  const bool is_nested_git =
      !repository_around(found.path).empty() && !host::is_guarded(found.path);
  base.is_known =
      found.host.is_folder() || changed < (is_nested_git ? review.first_started : review.started);
  return base;
}

bool is_untouched_copy(const StagedPath& found, const StageBase& base) {
  return found.staged.has_content() && (found.staged.links == 1 || found.staged.changed == 0) &&
         base.is_content_of(found.staged) &&
         found.staged.usable_mode() == base.entry.usable_mode() &&
         found.staged.modified == base.entry.modified;
}

// Notes and keeps a base's content, from whichever side still has it.
class BaseKeeper {
 public:
  BaseKeeper(const Review& review, const StageOverlay& overlay, const RecentFiles& at_launch)
      : review_(review),
        overlay_(overlay),
        tree_(review, overlay),
        at_launch_(at_launch),
        originals_(review),
        is_project_(overlay.name == plan::kProjectOverlay) {}

  void settle() {
    StageBases bases = read_bases(review_, overlay_);
    const TextMap ledger = read_ledger(review_);
    std::vector<BasedPath> touched = find_touched(review_, overlay_, tree_, bases);
    for (BasedPath& found : touched) {
      std::optional<StageBase> applied = applied_base(review_, overlay_, ledger, found.path);
      keep(found, applied ? *applied : bases[found.path]);
    }
    if (!touched.empty()) write_bases(review_, overlay_, bases);
  }

 private:
  void keep(const BasedPath& found, StageBase& base) {
    const std::string& path = found.path;
    keep_users_edit(found, base);
    const bool is_on_host = base.is_known && found.host.is_unedited(base.entry) &&
                            (base.entry.digest == 0 || found.host.changed == base.entry.changed);
    if (!found.staged.has_content()) {
      return keep_launch_version(found, base, is_on_host);
    }
    if (base.is_content_of(found.staged)) {
      if (!is_on_host) keep_from(tree_.stage_of(path), path, base.entry);
    } else if (!is_on_host || !base.entry.has_content()) {
      keep_launch_version(found, base, is_on_host);
    } else if (found.staged.kind == found.host.kind && found.staged.size == found.host.size &&
               has_same_content(tree_.stage_of(path), path, found.staged, tree_.host(), path)) {
      base.note_copy(found.staged);
    } else {
      keep_from(tree_.host(), path, base.entry);
    }
  }

  // It showed through the overlay, and the user may yet take it back.
  void keep_users_edit(const BasedPath& found, const StageBase& base) {
    if (!is_project_ || base.is_known || review_.is_settled ||
        base.run + 1 != review_.runs.size() || !found.host.is_file() || !found.staged.is_file()) {
      return;
    }
    const auto edit = found.host.changed <= found.staged.changed ? Originals::Edit::Earlier
                                                                 : Originals::Edit::Later;
    if (const auto content = content_at(tree_.host(), found.path, kMaxInspectedBytes))
      originals_.keep_edit(found.path, base.run, edit, *content);
  }

  void keep_from(int top, const std::string& path, TreeEntry& entry) {
    digest_at(top, path, entry);
    if (is_project_) originals_.keep_from(top, path, entry);
  }

  // A fork's snapshot has the base, unless the run that it was taken of had changed that file.
  bool keep_from_snapshot(const std::string& path, StageBase& base) {
    if (snapshot_.folder.empty() || !base.entry.has_content()) return false;
    if (!frozen_bases_) frozen_bases_ = read_bases(snapshot_, overlay_);
    const Fd frozen = open_tree_folder(AT_FDCWD, snapshot_.path_of(overlay_, kBaseLayer));
    const TreeEntry file = as_frozen(entry_at(frozen.get(), path));
    const StageBase& then = (*frozen_bases_)[path];
    if (!file.has_content() || !then.is_content_of(file) || !then.entry.is_unedited(base.entry))
      return false;
    keep_from(frozen.get(), path, base.entry);
    return true;
  }

  void keep_launch_version(const BasedPath& found, StageBase& base, bool is_on_host) {
    if (!is_on_host && keep_from_snapshot(found.path, base)) return;
    const auto recent = at_launch_.find(found.path);
    if (is_on_host || !is_project_ || recent == at_launch_.end() || base.entry.digest != 0) return;
    const auto& [entry, content] = recent->second;
    if (base.is_known ? !entry.is_unedited(base.entry) : base.run + 1 != review_.runs.size())
      return;
    base.entry = entry;
    base.entry.digest = digest_of(content);
    originals_.keep(found.path, content);
  }

  const Review& review_;
  const StageOverlay& overlay_;
  StagedTree tree_;
  const RecentFiles& at_launch_;
  Originals originals_;
  bool is_project_;
  Review snapshot_{snapshot_held_by(review_)};  // only its folder
  std::optional<StageBases> frozen_bases_;
};

}  // namespace

StageBases read_bases(const Review& review, const StageOverlay& overlay) {
  StoredReader stored(review.path_of(overlay, "bases"));
  ByteReader& bytes = stored.bytes();
  StageBases bases;
  for (std::size_t left = stored.count(); left > 0; --left) {
    std::string path = stored.text();
    bases.emplace_hint(
        bases.end(), std::move(path),
        StageBase{TreeEntry::read(bytes), stored.flag(), bytes.number<std::uint32_t>(),
                  bytes.number<std::uint64_t>(), bytes.number<std::uint64_t>()});
  }
  stored.finish();
  return bases;
}

void write_bases(const Review& review, const StageOverlay& overlay, const StageBases& bases) {
  StoredWriter stored;
  stored.number(bases.size(), 4);
  for (const auto& [path, base] : bases) {
    base.entry.write(stored.sized(path));
    stored.number(std::uint8_t{base.is_known}).number(base.run);
    stored.number(base.copy_inode).number(base.copy_changed);
  }
  stored.save(review.path_of(overlay, "bases"));
}

std::vector<BasedPath> find_touched(const Review& review, const StageOverlay& overlay,
                                    const StagedTree& tree, StageBases& bases) {
  std::vector<BasedPath> touched;
  tree.walk([&](StagedPath found) {
    if (overlay.name == plan::kProjectOverlay && is_git_data(review, found.path)) return false;
    auto known = bases.find(found.path);
    if (known == bases.end()) {
      known = bases.emplace(found.path, first_base(review, overlay, found)).first;
    }
    StageBase& base = known->second;
    if (base.is_denied()) return false;
    if (is_untouched_copy(found, base)) {
      // Where the user has edited it, only the stage still has the base.
      if (!found.host.is_unedited(base.entry)) touched.push_back({std::move(found), base});
      return false;
    }
    if (overlay.is_copy && !review.has_snapshot && found.staged.is_folder() &&
        base.entry.is_folder() && found.staged.mode == (base.entry.mode | S_IRWXU)) {
      found.staged.mode = base.entry.mode;
    }
    touched.push_back({std::move(found), base});
    return true;
  });
  return touched;
}

std::optional<StageBase> applied_base(const Review& review, const StageOverlay& overlay,
                                      const TextMap& ledger, const std::string& path) {
  const auto applied = ledger.find(ledger_file_key(overlay, path));
  if (applied == ledger.end()) return std::nullopt;
  ByteReader bytes(applied->second);
  StageBase base{TreeEntry::read(bytes), true, static_cast<std::uint32_t>(review.runs.size() - 1)};
  base.note_copy(base.entry);
  return base;
}

void settle_review(Review& review, const RecentFiles& at_launch) {
  for (const StageOverlay& overlay : review.overlays) {
    if (overlay.name != plan::kGitOverlay) BaseKeeper(review, overlay, at_launch).settle();
  }
  if (!review.is_settled) note_shown_commits(review);
  review.is_settled = true;
  review.save();
}

}  // namespace corral::workspace
