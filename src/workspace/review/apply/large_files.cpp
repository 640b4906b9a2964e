#include "workspace/review/apply/large_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "workspace/git/scratch_git.h"
#include "workspace/review/stage/staged_tree.h"

namespace corral::workspace {
namespace {

constexpr const char* kRestoredDraft = "restored";

// Null unless the step writes a large file.
const StageOverlay* overlay_of_large_file(const Review& review, const JournalStep& step) {
  if (!step.after.is_file() || step.after.size <= kMaxInspectedBytes) return nullptr;
  if (step.role == JournalStep::Role::Home) return &review.overlays.back();
  const bool is_projects =
      step.role == JournalStep::Role::File && step.root == review.project().path;
  return is_projects ? &review.project() : nullptr;
}

// In a copy, a fork or a folder that the run has replaced, a missing file is a deleted one. So this
// asks where a name beside it, which the stage lacks, would come from.
bool shows_host_without(const StagedTree& tree, const std::string& path) {
  return tree.source_of(join_path(folder_of(path), ".corral-absent")) == tree.host();
}

// The draft lies outside the stage, so that no failure leaves a part of the file there.
// False if the file's folder has been discarded.
bool copy_back_to_stage(const Review& review, const StagedTree& tree, const std::string& path,
                        const TreeEntry& file) {
  const Fd drafts = make_folders(review.folder);
  const WritableFolder around(tree.stage(), folder_of(path));
  if (!around) return false;
  unlinkat(drafts.get(), kRestoredDraft, 0);
  try {
    copy_entry(tree.host(), path, file, drafts.get(), kRestoredDraft);
    set_modified_time(drafts.get(), kRestoredDraft, file.modified);
    check(fsync(open_tree_file(drafts.get(), kRestoredDraft).get()), "copy", path);
    check(renameat(drafts.get(), kRestoredDraft, around.get(), last_name(path).c_str()), "copy",
          path);
  } catch (const Error& error) {
    unlinkat(drafts.get(), kRestoredDraft, 0);
    throw Error(std::string(error.what()) + " back into the review; nothing was undone");
  }
  return true;
}

}  // namespace

void release_large_files(const Review& review, const std::vector<JournalStep>& applied) {
  for (const JournalStep& step : applied) {
    const StageOverlay* overlay = overlay_of_large_file(review, step);
    if (overlay == nullptr || step.content) continue;  // a merged file is not the stage's
    const StagedTree tree(review, *overlay);
    // Undo could not join the names of a linked file again.
    if (entry_at(tree.stage(), step.path).links > 1 || !shows_host_without(tree, step.path))
      continue;
    unlinkat(WritableFolder(tree.stage(), folder_of(step.path)).get(), last_name(step.path).c_str(),
             0);
  }
}

std::vector<std::string> restore_large_files(const Review& review,
                                             const std::vector<JournalStep>& applied,
                                             TextMap& ledger) {
  std::vector<std::string> lost;
  for (const JournalStep& step : applied) {
    const StageOverlay* overlay = overlay_of_large_file(review, step);
    if (overlay == nullptr) continue;
    const StagedTree tree(review, *overlay);
    if (tree.source_of(step.path) != tree.host()) continue;
    const std::string key = ledger_file_key(*overlay, step.path);
    TreeEntry file = entry_at(tree.host(), step.path);
    if (!holds(tree.host(), step.path, file, step.after)) {
      if (ledger.erase(key) > 0 && step.is_in_project()) lost.push_back(step.path);
      continue;
    }
    if (!copy_back_to_stage(review, tree, step.path, file)) continue;
    TreeEntry staged = entry_at(tree.stage(), step.path);
    staged.digest = file.digest;
    ByteWriter base;
    staged.write(base);
    ledger[key] = base.bytes();
  }
  return lost;
}

}  // namespace corral::workspace
