#include "workspace/review/stage/layers.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>

#include "base/files.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "base/report.h"
#include "base/resolve.h"
#include "base/text.h"
#include "plan/scan.h"
#include "sandbox/overlays.h"
#include "workspace/file_system.h"
#include "workspace/review/stage/bases.h"

namespace corral {
namespace {

bool is_copy_demanded() {
  const char* method = std::getenv("CORRAL_REVIEW_METHOD");
  const std::string_view word = method == nullptr ? "" : method;
  if (word.empty() || word == "copy") return word == "copy";
  throw Error(fmt::format("CORRAL_REVIEW_METHOD is \"{}\"", word),
              {{"fix", "set it to copy, or unset it"}});
}

// What is denied stays out of the copy, where a later run with other rules would find it.
void copy_layer(const Review& review, const StageLayer& layer, const LaunchSpec& spec) {
  const DenialTest is_denied = denial_test(spec, layer);
  const StagedTree tree(review, layer);
  StageBases bases;
  for (const std::string& name : names_in(tree.host(), layer.path)) {
    copy_into_stage(tree, name, bases, is_denied);
  }
  write_bases(review, layer, bases);
}

// init cannot see the host make a file beneath an overlay, so as to cover it. A denied path that is
// missing therefore stays missing, behind a whiteout in a layer of its own.
void mask_missing_paths(const StageLayer& layer, const LaunchSpec& spec, int store) {
  const StagedTree host(layer.path);
  for (const Mount& mount : spec.mounts) {
    if (mount.kind != Mount::Kind::Hide || mount.shape != FileKind::Missing ||
        !is_within(mount.path, layer.path)) {
      continue;
    }
    mkdirat(store, "mask", S_IRWXU);
    std::string path;
    for (const std::string_view part : split(relative_to(mount.path, layer.path), '/')) {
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
void pin_covers_in_copy(const StageLayer& layer, LaunchSpec& spec) {
  std::vector<Mount> covers;
  for (const Mount& mount : spec.mounts) {
    const bool hides = mount.kind == Mount::Kind::Hide || mount.kind == Mount::Kind::Text;
    if (hides && is_within(mount.path, layer.path)) covers.push_back(mount);
  }
  add_covers(spec, std::move(covers), true);
}

}  // namespace

DenialTest denial_test(const LaunchSpec& spec, const StageLayer& layer) {
  if (layer.name == kHomeLayer) return nullptr;
  return [mounts = spec.mounts, top = layer.path](const std::string& path) {
    const std::string whole = join_path(top, path);
    const Mount* cover = mount_at(mounts, whole);
    if (cover == nullptr || cover->kind != Mount::Kind::Hide) return false;
    return std::ranges::none_of(mounts, [&](const Mount& inner) {
      return !inner.is_cover() && is_within(inner.path, whole);
    });
  };
}

void add_layer(Review& review, const LaunchSpec& spec, const StagedFolder& folder, bool quiet) {
  StageLayer& layer = review.layers.emplace_back(StageLayer{folder.name, folder.path});
  const Fd store = make_folders(review.path_of(layer, ""));
  const Fd host = open_tree_folder(AT_FDCWD, layer.path);
  if (!host) throw_errno("open", layer.path);
  copy_entry(host.get(), "", entry_in(host.get(), ""), store.get(), "tree");
  make_folders(review.path_of(layer, "work"));
  const std::string obstacle =
      is_copy_demanded()
          ? "CORRAL_REVIEW_METHOD says so"
          : overlay_obstacle(spec.identity,
                             {folder.name, folder.path, {}, review.path_of(layer, "")});
  if (obstacle.empty()) return;
  if (!quiet && layer.name == kProjectLayer)
    report("copying the project to stage it, as " + obstacle);
  layer.is_copy = true;
  copy_layer(review, layer, spec);
}

LaunchSpec with_staged_sources(LaunchSpec spec, const Review& review) {
  for (const StageLayer& layer : review.layers) {
    if (layer.is_copy && layer.name != kHomeLayer) pin_covers_in_copy(layer, spec);
  }
  for (Mount& mount : spec.mounts) {
    const StagedFolder* folder = staged_source(spec, mount);
    const StageLayer* layer =
        folder == nullptr ? nullptr : &review.layers.at(folder - spec.staged.data());
    if (layer == nullptr || !layer->is_copy) continue;
    mount.source = join_path(resolve(review.path_of(*layer, "tree")).path,
                             relative_to(source_path(mount), layer->path));
  }
  for (std::size_t index = 0; index < review.layers.size(); ++index) {
    const StageLayer& layer = review.layers[index];
    if (layer.is_copy) continue;
    spec.staged[index].overlay = resolve(review.path_of(layer, "")).path;
    const Fd store = make_folders(spec.staged[index].overlay);
    for (const char* name : {"work", "mask"}) remove_tree(store.get(), name);
    make_folders(review.path_of(layer, "work"));
    if (layer.name != kHomeLayer) mask_missing_paths(layer, spec, store.get());
  }
  return spec;
}

}  // namespace corral
