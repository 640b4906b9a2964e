#include "workspace/guard/sweep.h"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <iterator>
#include <mutex>
#include <set>

#include "base/error.h"
#include "base/parallel_walk.h"
#include "base/path.h"
#include "git/layout.h"
#include "host/find_locations.h"
#include "host/guard_list.h"

namespace corral::workspace {
namespace {

// It leaves room for a guarded name within the longest path that can be opened.
constexpr std::size_t kLongestSweptPath = PATH_MAX - 64;

class SweepWalk {
 public:
  SweepWalk(GuardState& state, const ChangeListing& listing, const EarlierListings& earlier,
            Unlocker& unlocker, Swept& result)
      : state_(state),
        baseline_(state.baseline),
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
    if (!entries && is_failure_to_look(errno)) entries = list();  // it is the last chance
    if (!entries && errno == EACCES) {
      unlocker_.unlock(path, 0);
      entries = list();
    }
    if (!entries) return note_unlisted(path, errno);
    std::vector<Candidate> found = baseline_.scope.candidates_in(path, *entries);
    std::vector<std::string> changed = changed_in(folder.get(), path, *entries);
    if (!found.empty() || !changed.empty()) {
      const std::lock_guard lock(mutex_);
      std::ranges::move(found, std::back_inserter(candidates));
      changed.resize(std::min(changed.size(), ChangeListing::kMaxChanged - result_.changed.size()));
      std::ranges::move(changed, std::back_inserter(result_.changed));
    }
    return baseline_.scope.subfolders(path, *entries);
  }

  std::vector<Candidate> candidates;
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
    state_.add_problem(SystemError("sweep " + path, code).what());
    return {};
  }

  [[nodiscard]] std::vector<std::string> changed_in(int folder, const std::string& path,
                                                    const std::vector<FolderEntry>& entries) const {
    struct stat status {};
    if (listing_.folder.empty() || !is_within(path, listing_.folder) ||
        baseline_.scope.is_bulk(path) ||
        (listing_.is_quiet && fstat(folder, &status) == 0 && listing_.is_quiet(status))) {
      return {};
    }
    std::vector<std::string> changed;
    for (const FolderEntry& entry : entries) {
      if (path.ends_with("/hooks") && entry.name.ends_with(git::kInertHookSuffix)) continue;
      if (entry.kind != FolderEntry::Kind::Folder &&
          fstatat(folder, entry.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
          has_changed_since(status, baseline_.start)) {
        changed.push_back(join_path(relative_to(path, listing_.folder), entry.name));
      }
    }
    return changed;
  }

  GuardState& state_;
  const Baseline& baseline_;
  const ChangeListing& listing_;
  const EarlierListings& earlier_;
  Unlocker& unlocker_;
  Swept& result_;
  std::mutex mutex_;
};

// What a run has removed may come back, as from a stash.
void note_removed_files(GuardState& state) {
  for (const auto& [path, file] : state.known.forget_missing()) {
    const bool is_moot =
        host::is_policy_name(name_of(path)) && !has_entry(std::string(parent_of(path)));
    try {
      if (!is_moot && state.scope.area(path) == plan::GuardSpec::Area::Open && !has_entry(path)) {
        state.approvals.note_displaced(path, file);
      }
    } catch (const Error& error) {
      state.add_problem(error.what());
    }
  }
}

// Their objects are no more to be looked at than those of a .git.
void drop_bare_repositories(const std::string& top, Swept& swept) {
  std::erase_if(swept.changed, [&](const std::string& path) {
    for (std::string_view folder = path; folder.find('/') != std::string_view::npos;) {
      folder = parent_of(folder);
      if ((folder.ends_with(".git") || name_of(folder) == ".bare") &&
          swept.git_folders.contains(join_path(top, folder))) {
        return true;
      }
    }
    return false;
  });
}

// A folder that got its .git, or its name, during the run has a time since the start.
void doubt_new_repositories(GuardState& state, const std::vector<Candidate>& candidates) {
  for (const Candidate& candidate : candidates) {
    const std::string& folder = candidate.base;
    struct stat status {};
    if (candidate.kind != Candidate::Kind::DotGit || state.earlier_repositories.contains(folder) ||
        lstat(folder.c_str(), &status) < 0 || !has_changed_since(status, state.baseline.start)) {
      continue;
    }
    try {
      host::doubt_repository(state.locations, folder);
    } catch (const Error& error) {
      state.add_problem(error.what());
    }
  }
}

}  // namespace

Swept sweep(GuardState& state, Triage& triage, const ChangeListing& listing,
            const EarlierListings& earlier) {
  Swept result;
  Unlocker unlocker(state.scope);
  SweepWalk walk(state, listing, earlier, unlocker, result);
  walk_in_parallel(state.scope.roots(), [&](const std::string& path) { return walk.visit(path); });
  std::ranges::move(state.scope.standing_candidates(), std::back_inserter(walk.candidates));
  // A file that is put back may lead to others, and a copy is known only once its original is. So
  // the first look only learns, and each later one follows from what the last has done.
  constexpr int kMostLooks = 12;
  std::vector<std::string> failures;
  for (int look = 0; look < kMostLooks; ++look) {
    Classifier classifier(state.baseline, &unlocker);
    classifier.follow(walk.candidates);
    result.git_folders = classifier.git_folders();
    failures = classifier.failures();
    if (classifier.suspects().empty() && failures.empty()) break;
    if (look == 0) state.known.load_kept();
    if (look > 0 && !triage.settle(classifier.suspects(), unlocker) && failures.empty()) break;
  }
  for (const std::string& failure : failures) state.add_problem(failure);
  for (const std::string& path : walk.too_deep) {
    const auto status = FilePlace(path).status();
    if (status && has_changed_since(*status, state.baseline.start)) {
      triage.hold({path, "folder too deep to be swept"}, unlocker);
    } else {
      state.add_problem("cannot sweep " + path.substr(0, 200) + "...: it lies too deep");
    }
  }
  note_removed_files(state);
  doubt_new_repositories(state, walk.candidates);
  state.known.note_whole_walk();
  drop_bare_repositories(listing.folder, result);
  std::ranges::sort(result.changed);
  return result;
}

}  // namespace corral::workspace
