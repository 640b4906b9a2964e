#include "host/expand_glob.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <unordered_map>

#include "base/error.h"
#include "base/files.h"
#include "base/parallel_walk.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/shortage.h"
#include "base/text.h"
#include "policy/glob.h"

namespace corral::host {
namespace {

constexpr std::size_t kMaxGlobEntries = 2'000'000;

class GlobWalk {
 public:
  GlobWalk(ResolvedPath top, std::string_view glob, GlobUse use)
      : top_(std::move(top)), glob_(glob), parts_(split(glob, '/')), use_(use) {}

  std::vector<ResolvedPath> run() {
    Positions start;
    reach(0, start);
    if (top_.blocked || is_complete(start)) return {top_};
    pending_[top_.path] = start;
    walk_in_parallel({top_.path}, [this](const std::string& folder) { return visit(folder); });
    std::ranges::sort(matches_, {}, &ResolvedPath::path);
    return std::move(matches_);
  }

 private:
  using Positions = std::vector<std::size_t>;  // the parts of the glob that may match next

  void reach(std::size_t position, Positions& positions) const {
    if (std::ranges::find(positions, position) != positions.end()) return;
    positions.push_back(position);
    if (position < parts_.size() && parts_[position] == "**") reach(position + 1, positions);
  }

  [[nodiscard]] bool is_complete(const Positions& positions) const {
    return std::ranges::find(positions, parts_.size()) != positions.end();
  }

  [[nodiscard]] Positions advance(const Positions& positions, std::string_view name) const {
    Positions next;
    for (const std::size_t position : positions) {
      if (parts_[position] == "**") {
        reach(position, next);
      } else if (policy::matches_name(parts_[position], name)) {
        reach(position + 1, next);
      }
    }
    return next;
  }

  // Gives the folders to visit next.
  std::vector<std::string> visit(const std::string& folder) {
    const Positions positions = take_pending(folder);
    // Going through "." shows that the folder can be searched as well as listed.
    const auto entries = list_folder(AT_FDCWD, join_path(folder, "."));
    if (!entries) {
      throw_if_shortage("list", folder);
      if (use_ == GlobUse::Cover && errno != ENOENT && errno != ENOTDIR) {
        const std::lock_guard lock(mutex_);
        matches_.push_back({folder, FileKind::Folder, top_.links, true});
      }
      return {};
    }
    seen_ += entries->size();
    if (seen_ > kMaxGlobEntries) {
      throw Error(fmt::format("the glob {} leads through more than {} files",
                              join_path(top_.path, glob_), kMaxGlobEntries),
                  {{"fix", "start it in a smaller folder"}});
    }
    std::vector<std::string> subfolders;
    for (const FolderEntry& entry : *entries) {
      Positions next = advance(positions, entry.name);
      if (is_complete(next)) {
        add_match(join_path(folder, entry.name), entry.kind);
      } else if (entry.kind == FolderEntry::Kind::Folder && !next.empty()) {
        std::string path = join_path(folder, entry.name);
        if (path == "/proc" || path == "/sys") continue;
        const std::lock_guard lock(mutex_);
        // A folder that changes while it is listed may give a name twice.
        if (pending_.emplace(path, std::move(next)).second) subfolders.push_back(std::move(path));
      }
    }
    return subfolders;
  }

  Positions take_pending(const std::string& folder) {
    const std::lock_guard lock(mutex_);
    return std::move(pending_.extract(folder).mapped());
  }

  void add_match(const std::string& path, FolderEntry::Kind kind) {
    if (kind == FolderEntry::Kind::Link && use_ == GlobUse::Grant) return;
    ResolvedPath match = resolve(path);
    match.links.insert(match.links.begin(), top_.links.begin(), top_.links.end());
    const std::lock_guard lock(mutex_);
    matches_.push_back(std::move(match));
  }

  ResolvedPath top_;
  std::string_view glob_;
  std::vector<std::string_view> parts_;
  GlobUse use_;
  std::mutex mutex_;  // for the next two
  std::unordered_map<std::string, Positions> pending_;
  std::vector<ResolvedPath> matches_;
  std::atomic<std::size_t> seen_ = 0;
};

}  // namespace

std::vector<ResolvedPath> expand_glob(const std::string& folder, std::string_view glob,
                                      GlobUse use) {
  ResolvedPath top = resolve(folder);
  if (top.kind != FileKind::Folder) return {};
  return GlobWalk(std::move(top), glob, use).run();
}

}  // namespace corral::host
