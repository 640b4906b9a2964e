#include "workspace/review/snapshot/snapshot.h"

#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "workspace/review/snapshot/covers.h"
#include "workspace/review/snapshot/layer_copy.h"
#include "workspace/review/stage/bases.h"
#include "workspace/review/stage/overlays.h"

namespace corral::workspace {
namespace {

// corral replaces the files of a review and never rewrites one, so two reviews can share them.
void share_review_file(const std::string& from, const std::string& to) {
  if (link(from.c_str(), to.c_str()) == 0 || errno == ENOENT) return;
  const Fd source = make_folders(folder_of(from));
  const std::string name = last_name(from);
  copy_entry(source.get(), name, entry_in(source.get(), name), make_folders(folder_of(to)).get(),
             last_name(to));
}

// What later merges need.
void share_history(const Review& from, const Review& to) {
  for (const FolderEntry& entry : entries_of(AT_FDCWD, from.folder)) {
    if (entry.name.starts_with("index.") || entry.name == last_name(from.ledger_path()))
      share_review_file(join_path(from.folder, entry.name), join_path(to.folder, entry.name));
  }
}

void share_originals(const Review& from, const Review& to) {
  const std::string source = from.path_of(from.project(), "originals");
  const std::string target = to.path_of(to.project(), "originals");
  for (const std::string& folder :
       {source, join_path(snapshot_held_by(from), "project/originals")}) {
    if (!folder.starts_with('/')) continue;
    for (const FolderEntry& entry : entries_of(AT_FDCWD, folder)) {
      make_folders(target);
      if (!has_entry(join_path(target, entry.name)))
        share_review_file(join_path(folder, entry.name), join_path(target, entry.name));
    }
  }
}

// A copy has its base's content if the file that it was made from had.
void carry_base(StageBases& bases, const LayerCopy::Copied& copied, bool is_frozen) {
  const TreeEntry copy = is_frozen ? as_frozen(copied.copy) : copied.copy;
  if (copied.from == FileLayer::Kind::Host) {
    (bases[copied.path] = {copied.original, !copied.is_stand_in}).note_copy(copy);
    return;
  }
  const auto found = bases.find(copied.path);
  if (found == bases.end() || found->second.is_denied()) return;
  StageBase& base = found->second;
  const bool was_frozen = copied.from == FileLayer::Kind::Frozen;
  const bool has_base =
      base.is_content_of(was_frozen ? as_frozen(copied.original) : copied.original);
  base.note_copy(has_base ? copy : TreeEntry());
}

void make_empty_tree(const Review& review, const StageOverlay& overlay, int like) {
  copy_entry(-1, "tree", entry_in(like, ""), make_folders(review.path_of(overlay, "")).get(),
             "tree");
}

void freeze_overlay(const Review& review, const StageOverlay& overlay, const ReviewCovers& covers,
                    const Review& frozen) {
  const StagedTree tree(review, overlay);
  StageBases bases = read_bases(review, overlay);
  if (!overlay.is_copy) find_touched(review, overlay, tree, bases);
  std::vector<FileLayer> layers = {{FileLayer::Kind::Stage, tree.stage()}};
  if (tree.base() >= 0) layers.push_back({FileLayer::Kind::Frozen, tree.base()});
  if (!overlay.is_copy && tree.host() >= 0) layers.push_back({FileLayer::Kind::Host, tree.host()});
  LayerCopy copy{.note = [&](const LayerCopy::Copied& copied) { carry_base(bases, copied, true); }};
  if (overlay.name != plan::kHomeOverlay) {
    copy.stand_in = [&](const std::string& path, const TreeEntry& entry) {
      return covers.stand_in(join_path(overlay.path, path), entry.is_file() ? entry.changed : 0);
    };
  }
  make_empty_tree(frozen, overlay, tree.stage());
  copy.make(layers, make_folders(frozen.path_of(overlay, "")).get(), kBaseLayer);
  write_bases(frozen, overlay, bases);
}

void freeze_installs(const Review& review, const Review& frozen) {
  const std::string installs = join_path(review.folder, kReviewInstalls);
  const Fd upper = open_tree_folder(AT_FDCWD, join_path(installs, "upper"));
  if (!upper) {
    throw Error("what sudo installs is kept only for a sandbox of corral create",
                {{"start it so", "corral create --review --sudo"}});
  }
  std::vector<FileLayer> layers = {{FileLayer::Kind::Stage, upper.get()}};
  const std::string beneath = read_link(join_path(installs, kBaseLayer)).value_or("");
  const Fd base = beneath.empty() ? Fd() : open_tree_folder(AT_FDCWD, beneath);
  const bool is_frozen = folder_of(beneath) == snapshot_held_by(review);
  if (base)
    layers.push_back({is_frozen ? FileLayer::Kind::Frozen : FileLayer::Kind::Stage, base.get()});
  LayerCopy{.keeps_marks = true}.make(layers, make_folders(frozen.folder).get(), kReviewInstalls);
}

void fork_overlay(const Review& frozen, const StageOverlay& overlay, const plan::LaunchSpec& spec,
                  const Review& fork) {
  const std::string base = frozen.path_of(overlay, kBaseLayer);
  const Fd files = open_tree_folder(AT_FDCWD, base);
  if (!files) throw_errno("open", base);
  make_empty_tree(fork, overlay, files.get());
  make_folders(fork.path_of(overlay, "work"));
  if (reason_to_copy(spec, {overlay.name, base, {}, fork.path_of(overlay, "")}).empty()) {
    check(symlink(base.c_str(), fork.path_of(overlay, kBaseLayer).c_str()), "link", base);
    return share_review_file(frozen.path_of(overlay, "bases"), fork.path_of(overlay, "bases"));
  }
  const Fd store = make_folders(fork.path_of(overlay, ""));
  check(unlinkat(store.get(), "tree", AT_REMOVEDIR), "remove", fork.path_of(overlay, "tree"));
  StageBases bases = read_bases(frozen, overlay);
  const LayerCopy copy{.is_frozen = false, .note = [&](const LayerCopy::Copied& copied) {
                         carry_base(bases, copied, false);
                       }};
  copy.make({{FileLayer::Kind::Frozen, files.get()}}, store.get(), "tree");
  write_bases(fork, overlay, bases);
}

}  // namespace

std::string take_snapshot(const host::Locations& locations, const Review& review,
                          const std::function<void()>& confirm) {
  if (review.is_stranded()) throw Error(review.project().path + " was moved or removed");
  const ReviewCovers covers(review);
  const SnapshotDraft draft(locations);
  Review frozen = review;
  frozen.folder = draft.folder();
  if (covers.had_sudo()) freeze_installs(review, frozen);
  for (const StageOverlay& overlay : review.overlays)
    freeze_overlay(review, overlay, covers, frozen);
  for (StageOverlay& overlay : frozen.overlays) overlay.is_copy = true;
  share_history(review, frozen);
  share_originals(review, frozen);
  if (confirm) confirm();
  settle_review(frozen);
  draft.publish();
  return last_name(frozen.folder);
}

void fork_snapshot(const std::string& snapshot_folder, const plan::LaunchSpec& spec, Review& fork) {
  const Snapshot snapshot = Snapshot::at(snapshot_folder);
  const Review& frozen = snapshot.review;
  const auto is_same = [](const StageOverlay& overlay, const plan::StagedFolder& folder) {
    return overlay.name == folder.name && overlay.path == folder.path;
  };
  if (frozen.is_displaced() || !std::ranges::equal(frozen.overlays, spec.staged, is_same)) {
    throw Error("snapshot " + snapshot.id() + " is of another project, git folder or kind of home",
                {{"fix", "fork it under the policy that it was taken under"}});
  }
  hold_snapshot(snapshot, fork);
  const Review own = std::exchange(fork, frozen);
  fork.folder = own.folder;
  fork.name = own.name;
  fork.runs = own.runs;
  fork.started = own.started;
  fork.is_home_only = false;
  share_history(frozen, fork);
  for (const StageOverlay& overlay : fork.overlays) fork_overlay(frozen, overlay, spec, fork);
}

void keep_installs_in_review(const Review& review, plan::SudoSpec& sudo) {
  const std::string installs = join_path(review.folder, kReviewInstalls);
  const std::string snapshot = snapshot_held_by(review);
  const std::string beneath = snapshot.empty() ? join_path(sudo.installs_folder, "upper")
                                               : join_path(snapshot, kReviewInstalls);
  const bool is_shown = !snapshot.empty() || sudo.installs != plan::SudoSpec::Installs::Unseen;
  const Fd folder = make_folders(installs);
  unlinkat(folder.get(), kBaseLayer, 0);
  if (is_shown && has_entry(beneath))
    check(symlinkat(beneath.c_str(), folder.get(), kBaseLayer), "link", beneath);
  sudo.installs = plan::SudoSpec::Installs::Kept;
  sudo.installs_folder = installs;
}

}  // namespace corral::workspace
