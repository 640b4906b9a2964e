#include "workspace/review/stage/overlays.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>

#include "base/files.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "base/report.h"
#include "base/resolve.h"
#include "base/text.h"
#include "host/case_aliases.h"
#include "plan/scan.h"
#include "sandbox/overlays.h"
#include "workspace/file_system.h"
#include "workspace/review/snapshot/store.h"
#include "workspace/review/stage/bases.h"

namespace corral::workspace {
namespace {

bool is_copy_demanded() {
  const char* method = std::getenv("CORRAL_REVIEW_METHOD");
  const std::string_view word = method == nullptr ? "" : method;
  if (word.empty() || word == "copy") return word == "copy";
  throw Error(fmt::format("CORRAL_REVIEW_METHOD is \"{}\"", word),
              {{"fix", "set it to copy, or unset it"}});
}

// What is denied stays out of the copy, where a later run with other rules would find it.
void copy_overlay(const Review& review, const StageOverlay& overlay, const plan::LaunchSpec& spec) {
  const DenialTest is_denied = denial_test(spec, overlay);
  const StagedTree tree(review, overlay);
  StageBases bases;
  for (const std::string& name : names_in(tree.host(), overlay.path)) {
    copy_into_stage(tree, name, bases, is_denied);
  }
  write_bases(review, overlay, bases);
}

// init cannot see the host make a file beneath an overlay, so as to cover it. A denied path that is
// missing therefore stays missing, behind a whiteout in a lower folder of its own.
void mask_missing_paths(const StageOverlay& overlay, const plan::LaunchSpec& spec, int store) {
  const StagedTree host(overlay.path);
  for (const plan::Mount& mount : spec.mounts) {
    if (mount.kind != plan::Mount::Kind::Hide || mount.shape != FileKind::Missing ||
        !is_within(mount.path, overlay.path)) {
      continue;
    }
    mkdirat(store, "mask", S_IRWXU);
    std::string path;
    for (const std::string_view part : split(relative_to(mount.path, overlay.path), '/')) {
      const Fd around = open_tree_folder(store, join_path("mask", path));
      const std::string name(part);
      path = join_path(path, name);
      const TreeEntry entry = host.entry(path);
      const bool is_new = around && !entry_in(around.get(), name).exists();
      if (is_new && !entry.exists()) make_whiteout(around.get(), name);
      if (!entry.is_folder()) break;
      if (is_new) copy_entry(host.host(), path, entry, around.get(), name);
    }
  }
}

// A later run finds its secret files on the host, and would miss one that has moved in the copy. An
// overlay needs no pins: a folder of the host's that holds a mount cannot be renamed there.
void pin_covers_in_copy(const StageOverlay& overlay, plan::LaunchSpec& spec) {
  std::vector<plan::Mount> covers;
  for (const plan::Mount& mount : spec.mounts) {
    const bool hides =
        mount.kind == plan::Mount::Kind::Hide || mount.kind == plan::Mount::Kind::Text;
    if (hides && is_within(mount.path, overlay.path)) covers.push_back(mount);
  }
  plan::add_covers(spec, std::move(covers), true);
}

}  // namespace

DenialTest denial_test(const plan::LaunchSpec& spec, const StageOverlay& overlay) {
  if (overlay.name == plan::kHomeOverlay) return nullptr;
  return [mounts = spec.mounts, top = overlay.path](const std::string& path) {
    const std::string whole = join_path(top, path);
    const plan::Mount* cover = plan::mount_at(mounts, whole);
    if (cover == nullptr || cover->kind != plan::Mount::Kind::Hide) return false;
    return std::ranges::none_of(mounts, [&](const plan::Mount& inner) {
      return !inner.is_cover() && is_within(inner.path, whole);
    });
  };
}

std::string reason_to_copy(const plan::LaunchSpec& spec, const plan::StagedFolder& folder) {
  if (is_copy_demanded()) return "CORRAL_REVIEW_METHOD says so";
  // An overlay renames a folder only with the supervisor's help.
  if (spec.locks.has_other_listener) return "another program supervises system calls here";
  if (host::has_case_aliases(folder.path)) return "its file system ignores letter case";
  return sandbox::overlay_obstacle(spec.identity, folder);
}

void add_layer(Review& review, const plan::LaunchSpec& spec, const plan::StagedFolder& folder,
               bool quiet) {
  StageOverlay& overlay = review.overlays.emplace_back(StageOverlay{folder.name, folder.path});
  const Fd store = make_folders(review.path_of(overlay, ""));
  const Fd host = open_tree_folder(AT_FDCWD, overlay.path);
  if (!host) throw_errno("open", overlay.path);
  copy_entry(host.get(), "", entry_in(host.get(), ""), store.get(), "tree");
  make_folders(review.path_of(overlay, "work"));
  const std::string obstacle =
      reason_to_copy(spec, {folder.name, folder.path, {}, review.path_of(overlay, "")});
  if (obstacle.empty()) return;
  if (!quiet && overlay.name == plan::kProjectOverlay)
    report("copying the project to stage it, as " + obstacle);
  overlay.is_copy = true;
  copy_overlay(review, overlay, spec);
}

plan::LaunchSpec with_staged_sources(plan::LaunchSpec spec, const Review& review) {
  const auto is_whole = [&](const StageOverlay& overlay) {
    return overlay.is_copy && !has_entry(review.path_of(overlay, kBaseLayer));
  };
  for (const StageOverlay& overlay : review.overlays) {
    if (overlay.is_copy && overlay.name != plan::kHomeOverlay) pin_covers_in_copy(overlay, spec);
  }
  for (plan::Mount& mount : spec.mounts) {
    const plan::StagedFolder* folder = plan::staged_source(spec, mount);
    const StageOverlay* overlay =
        folder == nullptr ? nullptr : &review.overlays.at(folder - spec.staged.data());
    if (overlay == nullptr || !is_whole(*overlay)) continue;
    mount.source = join_path(resolve(review.path_of(*overlay, "tree")).path,
                             relative_to(plan::source_path(mount), overlay->path));
  }
  for (std::size_t index = 0; index < review.overlays.size(); ++index) {
    const StageOverlay& overlay = review.overlays[index];
    if (is_whole(overlay)) continue;
    spec.staged[index].overlay = resolve(review.path_of(overlay, "")).path;
    const Fd store = make_folders(spec.staged[index].overlay);
    for (const char* name : {"work", "mask"}) remove_tree(store.get(), name);
    make_folders(review.path_of(overlay, "work"));
    if (!overlay.is_copy && overlay.name != plan::kHomeOverlay)
      mask_missing_paths(overlay, spec, store.get());
  }
  return spec;
}

}  // namespace corral::workspace
