#include <fmt/format.h>
#include <sys/stat.h>

#include <set>

#include "base/path.h"
#include "base/remove_tree.h"
#include "base/report.h"
#include "base/text.h"
#include "workspace/file_system.h"
#include "workspace/git/commits.h"
#include "workspace/review/apply/apply.h"
#include "workspace/review/apply/held_signals.h"
#include "workspace/review/stage/stage_writer.h"

namespace corral::workspace {
namespace {

Error replaced_by_file(const std::string& folder) {
  return Error(fmt::format("the run put a file in place of {}", folder),
               {{"discard that too", "corral discard " + shell_quote(folder)}});
}

// In a fork, what the snapshot has at the path would show again.
void hide_snapshot_at(const StagedTree& tree, const std::string& path) {
  const WritableFolder around(tree.stage(), folder_of(path));
  if (tree.base() < 0 || !around) return;
  const TreeEntry entry = entry_in(around.get(), last_name(path));
  if (entry.is_folder()) make_opaque(WritableFolder(tree.stage(), path).get());
  if (!entry.exists()) make_whiteout(around.get(), last_name(path));
}

// Makes the folders on the way to a path, and tells whether the host's file shows through them.
bool open_way_to(const StagedTree& tree, const std::string& path, bool is_copy) {
  bool shows_host = !is_copy;
  std::string at;
  const std::string way = folder_of(path);
  for (const std::string_view part : split(way, '/')) {
    const WritableFolder around(tree.stage(), at);
    const std::string name(part);
    at = join_path(at, name);
    const TreeEntry staged = entry_in(around.get(), name);
    if (!staged.is_folder()) {
      const bool is_frozen = tree.base() >= 0 && tree.source_of(at) == tree.base();
      const TreeEntry host = entry_at(is_frozen ? tree.base() : tree.host(), at);
      if (is_frozen && !host.is_folder()) throw replaced_by_file(at);
      if (!host.is_folder()) return true;
      if (staged.has_content()) throw replaced_by_file(at);
      remove_tree(around.get(), name);
      copy_entry(tree.host(), at, host, around.get(), name);
      if (staged.exists() && (!is_copy || tree.base() >= 0))
        make_opaque(open_tree_folder(around.get(), name).get());
      set_mode(around.get(), name, host.usable_mode());
    }
    shows_host = shows_host && !is_opaque(open_tree_folder(around.get(), name).get());
  }
  return shows_host;
}

// The stage then shows the host's version, to a later run too.
void discard_paths(const Review& review, const NamedPaths& named) {
  const StageOverlay& overlay = review.project();
  const StagedTree tree(review, overlay);
  StageBases bases = read_bases(review, overlay);
  TextMap ledger = read_ledger(review);
  for (const std::string& path : named.paths) {
    if (tree.source_of(path) == tree.host() ||
        (tree.source_of(path) == -1 && !entry_at(tree.host(), path).exists())) {
      throw Error(fmt::format("review {} has no change to {}", review.title(), path),
                  {{"see its changes", "corral diff --stat " + review.title()}});
    }
  }
  const HeldSignals signals;
  for (const std::string& path : named.paths) {
    const bool shows_host = open_way_to(tree, path, overlay.is_copy);
    if (const WritableFolder folder{tree.stage(), folder_of(path)}) {
      remove_tree(folder.get(), last_name(path));
    }
    // What the run was denied must not come into its reach.
    std::set<std::string> denied;
    for (const auto& [known, base] : bases) {
      if (base.is_denied()) denied.insert(known);
    }
    std::erase_if(bases, [&](const auto& base) { return is_within(base.first, path); });
    std::erase_if(ledger, [&](const auto& entry) {
      return is_within(entry.first, ledger_file_key(overlay, path));
    });
    if (!shows_host) {
      copy_into_stage(tree, path, bases,
                      [&](const std::string& inner) { return denied.contains(inner); });
    }
    hide_snapshot_at(tree, path);
  }
  write_bases(review, overlay, bases);
  StoredWriter stored;
  stored.pairs(ledger);
  stored.save(review.ledger_path());
}

}  // namespace

int discard_review(const host::Locations& locations, const Review& review,
                   const NamedPaths& named) {
  const ApplyLock lock(locations.project_state);
  const Fd in_use = review.lock();
  if (named.is_all()) {
    review.remove();
    report("discarded review " + review.title());
    return 0;
  }
  discard_paths(review, named);
  report(fmt::format("discarded the changes to {} in review {}", join(named.paths, ", "),
                     review.title()));
  if (!find_git_work(review, locations, true).refs.empty()) {
    report(Error("the run's commits stay as they are, with any change that they make there",
                 {{"to see them", "corral diff --commits " + review.title()}}));
  }
  return 0;
}

}  // namespace corral::workspace
