#include "workspace/guard/sweep.h"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <iterator>
#include <mutex>
#include <set>

#include "base/error.h"
#include "base/path.h"
#include "workspace/parallel_walk.h"

namespace corral {
namespace {

// It leaves room for a guarded name within the longest path that can be opened.
constexpr std::size_t kLongestSweptPath = PATH_MAX - 64;
constexpr std::size_t kMaxProblems = 100;

void add_problem(SweepResult& result, std::string text) {
  if (result.problems.size() < kMaxProblems) result.problems.push_back(std::move(text));
}

void hold_one(const Suspect& suspect, Holder& holder, Unlocker& unlocker, SweepResult& result) {
  try {
    unlocker.unlock(std::string(parent_of(suspect.path)), S_IWUSR);
    if (auto held = holder.hold(suspect)) result.held.push_back(std::move(*held));
  } catch (const Error& error) {
    add_problem(result, error.what());
  }
}

class SweepWalk {
 public:
  SweepWalk(const Baseline& baseline, const ChangeListing& listing, const EarlierListings& earlier,
            Unlocker& unlocker, SweepResult& result)
      : baseline_(baseline),
        listing_(listing),
        earlier_(earlier),
        unlocker_(unlocker),
        result_(result) {}

  std::vector<std::string> visit(const std::string& path) {
    if (path.size() > kLongestSweptPath) {
      const std::lock_guard lock(mutex_);
      too_deep.push_back(path);
      return {};
    }
    Fd folder;
    const auto list = [&] {
      folder = open_no_links(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
      return read_folder(folder);
    };
    auto entries = entries_if_unchanged(path);
    if (!entries) entries = list();
    if (!entries && errno == EACCES) {
      unlocker_.unlock(path, 0);
      entries = list();
    }
    if (!entries) return note_unlisted(path, errno);
    std::vector<Lead> found = baseline_.territory.leads_in(path, *entries);
    std::vector<std::string> changed = changed_in(folder.get(), path, *entries);
    if (!found.empty() || !changed.empty()) {
      const std::lock_guard lock(mutex_);
      std::ranges::move(found, std::back_inserter(leads));
      changed.resize(std::min(changed.size(), SweepResult::kMaxChanged - result_.changed.size()));
      std::ranges::move(changed, std::back_inserter(result_.changed));
    }
    return baseline_.territory.subfolders(path, *entries);
  }

  std::vector<Lead> leads;
  std::vector<std::string> too_deep;

 private:
  // Any new, removed or renamed entry would have marked the folder with a time since the start.
  [[nodiscard]] std::optional<std::vector<FolderEntry>> entries_if_unchanged(
      const std::string& path) const {
    const auto found = earlier_.find(path);
    struct stat now {};
    if (found == earlier_.end() || lstat(path.c_str(), &now) < 0) return std::nullopt;
    const struct stat& then = found->second.status;
    const bool is_same = now.st_dev == then.st_dev && FileStamp::of(now) == FileStamp::of(then);
    if (!is_same || has_changed_since(now, baseline_.start)) return std::nullopt;
    return found->second.entries;
  }

  // Another user's folder is closed to the command too, unless it lets anyone drop files in it.
  std::vector<std::string> note_unlisted(const std::string& path, int code) {
    const bool is_gone = code == ENOENT || code == ENOTDIR || code == ELOOP;
    if (is_gone || (code == EACCES && access(path.c_str(), W_OK) < 0)) return {};
    const std::lock_guard lock(mutex_);
    add_problem(result_, SystemError("sweep " + path, code).what());
    return {};
  }

  [[nodiscard]] std::vector<std::string> changed_in(int folder, const std::string& path,
                                                    const std::vector<FolderEntry>& entries) const {
    struct stat status {};
    if (listing_.folder.empty() || !is_within(path, listing_.folder) ||
        baseline_.territory.is_bulk(path) ||
        (listing_.is_quiet && fstat(folder, &status) == 0 && listing_.is_quiet(status))) {
      return {};
    }
    std::vector<std::string> changed;
    for (const FolderEntry& entry : entries) {
      if (path.ends_with("/hooks") && entry.name.ends_with(".sample")) continue;  // git's own
      if (entry.kind != FolderEntry::Kind::Folder &&
          fstatat(folder, entry.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
          has_changed_since(status, baseline_.start)) {
        changed.push_back(join_path(relative_to(path, listing_.folder), entry.name));
      }
    }
    return changed;
  }

  const Baseline& baseline_;
  const ChangeListing& listing_;
  const EarlierListings& earlier_;
  Unlocker& unlocker_;
  SweepResult& result_;
  std::mutex mutex_;
};

}  // namespace

void hold_suspects(const Inspector& inspector, bool only_gits, Holder& holder, Unlocker& unlocker,
                   SweepResult& result) {
  for (const auto& [path, suspect] : inspector.suspects()) {
    if (suspect.concerns_git || !only_gits) hold_one(suspect, holder, unlocker, result);
  }
}

SweepResult sweep(const Baseline& baseline, Holder& holder, const ChangeListing& listing,
                  const EarlierListings& earlier) {
  SweepResult result;
  Unlocker unlocker(baseline.territory);
  SweepWalk walk(baseline, listing, earlier, unlocker, result);
  walk_in_parallel(baseline.territory.roots(),
                   [&](const std::string& path) { return walk.visit(path); });
  std::ranges::move(baseline.territory.standing_leads(), std::back_inserter(walk.leads));
  // A file that is put back may lead to others, and a copy is known only once its original is. So
  // the first look only learns, and each later one follows from what the last has held.
  constexpr int kMostLooks = 8;
  for (int look = 0; look < kMostLooks; ++look) {
    Inspector inspector(baseline, &unlocker);
    inspector.follow(walk.leads);
    if (inspector.suspects().empty()) break;
    const std::size_t before = result.held.size();
    look == 0 ? baseline.known.load_kept()
              : hold_suspects(inspector, false, holder, unlocker, result);
    if (look > 0 && result.held.size() == before) break;
  }
  for (const std::string& path : walk.too_deep) {
    const auto status = FilePlace(path).status();
    if (status && has_changed_since(*status, baseline.start)) {
      hold_one({path, "folder too deep to be swept"}, holder, unlocker, result);
    } else {
      add_problem(result, "cannot sweep " + path.substr(0, 200) + "...: it lies too deep");
    }
  }
  baseline.known.forget_unseen();

  std::set<std::string_view> held;
  for (const HeldFile& file : result.held) held.insert(file.path);
  std::erase_if(result.changed, [&](const std::string& path) {
    return held.contains(join_path(listing.folder, path));
  });
  std::ranges::sort(result.changed);
  return result;
}

}  // namespace corral
