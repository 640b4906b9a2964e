#include "host/expand_glob.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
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
    pending_.push_back({top_.path, start});
    while (!pending_.empty()) {
      const Folder folder = std::move(pending_.back());
      pending_.pop_back();
      visit(folder);
    }
    return std::move(matches_);
  }

 private:
  using Positions = std::vector<std::size_t>;  // the parts of the glob that may match next

  struct Folder {
    std::string path;
    Positions positions;
  };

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

  void visit(const Folder& folder) {
    // Going through "." shows that the folder can be searched as well as listed.
    const auto entries = list_folder(AT_FDCWD, join_path(folder.path, "."));
    if (!entries) {
      if (use_ == GlobUse::Cover && errno != ENOENT && errno != ENOTDIR) {
        matches_.push_back({folder.path, FileKind::Folder, top_.links, true});
      }
      return;
    }
    seen_ += entries->size();
    if (seen_ > kMaxGlobEntries) {
      throw Error(fmt::format("the glob {} leads through more than {} files",
                              join_path(top_.path, glob_), kMaxGlobEntries),
                  {{"fix", "start it in a smaller folder"}});
    }
    for (const FolderEntry& entry : *entries) {
      Positions next = advance(folder.positions, entry.name);
      const bool is_folder = entry.kind == FolderEntry::Kind::Folder;
      if (is_complete(next)) {
        add_match(join_path(folder.path, entry.name), entry.kind);
      } else if (is_folder && !next.empty()) {
        std::string path = join_path(folder.path, entry.name);
        if (path != "/proc" && path != "/sys")
          pending_.push_back({std::move(path), std::move(next)});
      }
    }
  }

  void add_match(const std::string& path, FolderEntry::Kind kind) {
    if (kind == FolderEntry::Kind::Link && use_ == GlobUse::Grant) return;
    ResolvedPath match = resolve(path);
    match.links.insert(match.links.begin(), top_.links.begin(), top_.links.end());
    matches_.push_back(std::move(match));
  }

  ResolvedPath top_;
  std::string_view glob_;
  std::vector<std::string_view> parts_;
  GlobUse use_;
  std::vector<Folder> pending_;
  std::vector<ResolvedPath> matches_;
  std::size_t seen_ = 0;
};

}  // namespace

std::vector<ResolvedPath> expand_glob(const std::string& folder, std::string_view glob,
                                      GlobUse use) {
  ResolvedPath top = resolve(folder);
  if (top.kind != FileKind::Folder) return {};
  return GlobWalk(std::move(top), glob, use).run();
}

}  // namespace corral::host
