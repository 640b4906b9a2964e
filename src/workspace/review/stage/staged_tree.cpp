#include "workspace/review/stage/staged_tree.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/file_system.h"

namespace corral::workspace {
namespace {

std::vector<std::string> united(const std::vector<std::string>& some,
                                const std::vector<std::string>& others) {
  std::vector<std::string> all;
  std::ranges::set_union(some, others, std::back_inserter(all));
  return all;
}

// A command can close its files to their owner, who must read them to review them.
TreeEntry opened_entry(int folder, const std::string& name) {
  const TreeEntry entry = entry_in(folder, name);
  if (entry.kind == TreeEntry::Kind::Special && is_whiteout(folder, name)) return {};
  const std::uint32_t needed = entry.is_folder() ? S_IRUSR | S_IXUSR : S_IRUSR;
  if ((entry.is_folder() || entry.is_file()) && (entry.mode & needed) != needed) {
    set_mode(folder, name, entry.mode | needed);
  }
  return entry;
}

class StageWalk {
 public:
  struct Level {
    std::string path;
    int stage = -1;
    int host = -1;
    bool shows_host = true;
    std::uint64_t host_changed = 0;
    std::size_t depth = 0;
    int base = -1;
  };

  explicit StageWalk(const std::function<bool(StagedPath)>& visit) : visit_(visit) {}

  void enter(const Level& level) {
    std::vector<std::string> names = names_in(level.stage, level.path);
    if (level.base != -1) names = united(names, names_in(level.base, level.path));
    if (!level.shows_host) names = united(names, names_in(level.host, level.path));
    for (const std::string& name : names) step(level, name);
  }

 private:
  void step(const Level& level, const std::string& name) {
    const std::string path = join_path(level.path, name);
    if (level.depth == kMaxStagedDepth || path.size() > kMaxStagedPathBytes ||
        ++paths_ > kMaxStagedPaths) {
      const std::string top = path.substr(0, path.find('/'));
      throw Error(fmt::format("{} holds more than a review takes: {} paths, {} deep, {} bytes each",
                              top, kMaxStagedPaths, kMaxStagedDepth, kMaxStagedPathBytes),
                  {{"drop its changes", "corral discard " + shell_quote(top)}});
    }
    const bool is_frozen = level.base != -1 && !entry_in(level.stage, name).exists();
    const TreeEntry staged =
        is_frozen ? as_frozen(entry_in(level.base, name)) : opened_entry(level.stage, name);
    const TreeEntry host = entry_in(level.host, name);
    if (!visit_({path, staged, host, level.host_changed})) return;
    if (!staged.is_folder() && !host.is_folder()) return;
    const Fd stage_folder = staged.is_folder() ? open_tree_folder(level.stage, name) : Fd();
    const Fd host_folder = host.is_folder() ? open_tree_folder(level.host, name) : Fd();
    const bool shows_lower =
        staged.is_folder() && (is_frozen || (stage_folder && !is_opaque(stage_folder.get())));
    const Fd base_folder = shows_lower ? open_tree_folder(level.base, name) : Fd();
    enter({path, stage_folder.get(), host_folder.get(), level.shows_host && shows_lower,
           host_folder ? host.changed : level.host_changed, level.depth + 1, base_folder.get()});
  }

  const std::function<bool(StagedPath)>& visit_;
  std::size_t paths_ = 0;
};

}  // namespace

StagedTree::StagedTree(const std::string& host_folder)
    : host_(open_tree_folder(AT_FDCWD, host_folder)) {}

StagedTree::StagedTree(const Review& review, const StageOverlay& overlay)
    : host_(open_tree_folder(AT_FDCWD, overlay.path)), is_copy_(overlay.is_copy) {
  const Fd folder(
      check(open(review.path_of(overlay, "").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC),
            "open review", review.title()));
  opened_entry(folder.get(), "tree");
  stage_ = open_tree_folder(folder.get(), "tree");
  if (!entry_in(folder.get(), "base").exists()) return;
  base_.reset(check(openat(folder.get(), "base", O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                    "open the snapshot of review", review.title()));
}

int StagedTree::source_of(const std::string& path) const {
  if (!stage_) return host();
  bool shows_lower = !is_copy_ || base_;
  Fd held;
  int folder = stage();
  const std::vector<std::string_view> parts = split(path, '/');
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const std::string name(parts[index]);
    if (!entry_in(folder, name).exists()) {
      if (!shows_lower) return -1;
      if (!base_) return host();
      return entry_at(base(), path).exists() ? base() : -1;
    }
    const TreeEntry entry = opened_entry(folder, name);
    if (index + 1 == parts.size() && entry.exists()) return stage();
    if (!entry.is_folder()) return -1;
    held = open_tree_folder(folder, name);
    folder = held.get();
    shows_lower = shows_lower && !is_opaque(folder);
  }
  return stage();
}

bool StagedTree::is_staged(const std::string& path) const {
  const int source = source_of(path);
  return source != -1 && source != host();
}

TreeEntry StagedTree::entry(const std::string& path) const {
  const int source = source_of(path);
  return source == base() ? as_frozen(entry_at(source, path)) : entry_at(source, path);
}

std::optional<std::string> StagedTree::content(const std::string& path, std::size_t limit) const {
  return content_at(source_of(path), path, limit);
}

std::vector<std::string> StagedTree::names(const std::string& folder) const {
  std::vector<std::string> all =
      united(names_in(open_tree_folder(stage(), folder).get(), folder),
             names_in(open_tree_folder(base_ ? base() : host(), folder).get(), folder));
  if (stage_) {
    std::erase_if(
        all, [&](const std::string& name) { return source_of(join_path(folder, name)) == -1; });
  }
  return all;
}

void StagedTree::walk(const std::function<bool(StagedPath)>& visit) const {
  StageWalk(visit).enter({"", stage(), host(), !is_copy_, entry_in(host(), "").changed, 0, base()});
}

}  // namespace corral::workspace
