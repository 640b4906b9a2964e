#include "workspace/guard/watcher.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <iterator>

#include "base/path.h"
#include "base/test_switches.h"
#include "base/threads.h"
#include "workspace/guard/moved_held.h"
#include "workspace/guard/platform.h"

namespace corral::workspace {
namespace {

using std::chrono::milliseconds;

// The kernel takes milliseconds to free watches, and a shorter run has only the sweep to pay for.
constexpr milliseconds kTimeBeforeWatching{25};
constexpr std::size_t kFoldersInATurn = 128;
constexpr std::size_t kMaxUrgentFolders = 10'000;  // past this, the whole tree is walked again
constexpr std::size_t kMaxTrails = 200'000;        // past this, it is walked again and again
constexpr int kRestsForATurn = 3;                  // so it takes at most a quarter of a core
constexpr milliseconds kShortestRest{2};
constexpr milliseconds kLongestRest{50};
constexpr milliseconds kRestWhileWaiting{10};
constexpr int kRestsForAPoll = 50;
constexpr milliseconds kShortestPoll{250};
constexpr int kRestsForACheck = 500;
constexpr milliseconds kShortestCheck{1000};

std::chrono::steady_clock::time_point first_look(bool has_watched) {
  if (is_dropped("lookout")) return std::chrono::steady_clock::time_point::max();
  return std::chrono::steady_clock::now() + (has_watched ? milliseconds() : kTimeBeforeWatching);
}

}  // namespace

GuardWatcher::GuardWatcher(const Parts& parts, Events events)
    : parts_(parts), state_(parts.state), events_(std::move(events)) {
  start_thread();
}

void GuardWatcher::start_thread() {
  thread_ = new_thread([this] {
    try {
      keep_watch();
    } catch (const std::exception& error) {
      has_lost_changes_ = saw_write_ = true;
      state_.add_problem(std::string("the guard stopped watching: ") + error.what());
    }
    state_.watch = [](int, const std::string&) {};
  });
}

GuardWatcher::~GuardWatcher() {
  stop();
}

void GuardWatcher::interrupt(const std::function<void()>& work) {
  Pipe next = make_pipe();
  write_insistently(stop_.writer.get(), "x");  // a fork may hold the pipe too
  thread_.join();
  stop_ = std::move(next);
  saw_write_ = true;
  try {
    work();
  } catch (const std::exception&) {
    start_thread();
    throw;
  }
  start_thread();
}

void GuardWatcher::stop() {
  if (!thread_.joinable()) return;
  stop_.writer.reset();
  thread_.join();
  // Other programs may go on writing there.
  constexpr int kMostReads = 64;
  for (int count = 0; watch_ && read_changes() && !has_lost_changes_; ++count) {
    has_lost_changes_ = has_lost_changes_ || count == kMostReads;
  }
  watch_.reset();
}

bool GuardWatcher::is_quiet(const struct stat& folder) const {
  const auto number = numbers_.find({folder.st_dev, folder.st_ino});
  return !has_lost_changes_ && number != numbers_.end() && watched_.at(number->second).is_quiet;
}

void GuardWatcher::begin_watching() {
  if (!watch_) watch_.emplace();
  state_.watch = [this](int folder, const std::string& name) {
    const auto number = watch_->add(folder, true);
    if (number) watched_[*number].copies.insert(name);
    is_watching_all_ = is_watching_all_ && number;
  };
  // Of a shared folder, too little is watched to vouch for it.
  saw_write_ |= std::ranges::any_of(state_.scope.plan().roots, [](const auto& root) {
    return root.second == plan::GuardSpec::Reach::Top;
  });
  walk_all_again();
}

GuardWatcher::Clock::time_point GuardWatcher::next_look(Clock::time_point next_poll) const {
  if (!urgent_.empty() || has_restless_copies_ || state_.history.is_busy()) {
    return Clock::now() + kRestWhileWaiting;
  }
  return is_watching_all_ ? next_check_ : std::min(next_check_, next_poll);
}

void GuardWatcher::keep_watch() {
  if (!std::exchange(has_begun_, true)) events_.began();
  if (!rest(first_look(watch_.has_value()), false)) return;
  begin_watching();
  Clock::duration walk_cost{};
  Clock::time_point next_poll;
  while (true) {
    const Clock::time_point began = Clock::now();
    const bool is_walking = !unwalked_.empty();
    take_a_turn();
    if (state_.holder.count() > kMaxHeldOnSight) return events_.overwhelmed();
    const Clock::duration turn = Clock::now() - began;
    if (is_walking) walk_cost += turn;
    if (is_walking && unwalked_.empty()) {
      next_poll = began + std::max<Clock::duration>(walk_cost * kRestsForAPoll, kShortestPoll);
      walk_cost = {};
      has_walked_ = true;
    }
    if (unwalked_.empty()) state_.known.save(parts_.oldest_start);
    const Clock::duration pause =
        std::clamp<Clock::duration>(turn * kRestsForATurn, kShortestRest, kLongestRest);
    // The first walk is what the rest waits for, so it goes on at once.
    if (!rest(Clock::now() + (has_walked_ ? pause : Clock::duration()), false)) return;
    if (!unwalked_.empty()) continue;
    if (std::exchange(owes_a_walk_, false) || (!is_watching_all_ && Clock::now() >= next_poll)) {
      walk_all_again();
      continue;
    }
    if (!rest(next_look(next_poll), true)) return;
  }
}

// False once it is told to stop.
bool GuardWatcher::rest(Clock::time_point until, bool or_a_change) {
  Removals* removals = parts_.removals;
  while (true) {
    const Clock::time_point wake =
        std::min({until, state_.idle.tend(), Clock::now() + std::chrono::hours(1)});
    std::array<pollfd, 3> sources = {{{stop_.reader.get(), POLLIN, 0},
                                      {or_a_change ? watch_->fd() : -1, POLLIN, 0},
                                      {removals != nullptr ? removals->fd() : -1, POLLIN, 0}}};
    const auto timeout = std::max<milliseconds::rep>(
        std::chrono::ceil<milliseconds>(wake - Clock::now()).count(), 0);
    poll(sources.data(), sources.size(), static_cast<int>(timeout));
    if (sources[0].revents != 0) return false;
    if (sources[2].revents != 0 && removals != nullptr) removals->serve();
    if (sources[1].revents != 0 || Clock::now() >= until) return true;
  }
}

void GuardWatcher::walk_all_again() {
  unwalked_ = {""};  // which stands for the candidates that no folder shows
  for (std::string& root : state_.scope.roots()) unwalked_.push_back(std::move(root));
  owes_all_copies_ = true;
}

void GuardWatcher::follow_moves() {
  state_.follow_moves();
  if (moves_seen_ == state_.moves.size()) return;
  for (; moves_seen_ < state_.moves.size(); ++moves_seen_) {
    for (auto& [number, folder] : watched_) state_.moves[moves_seen_].apply(folder.path);
  }
  looked_at_.clear();
  listed_.clear();
  saw_write_ = true;
  walk_all_again();
  events_.moved();
}

// False if there were none.
bool GuardWatcher::read_changes() {
  std::vector<FolderWatch::Change> changes;
  if (!watch_->take(changes)) has_lost_changes_ = owes_a_walk_ = saw_write_ = true;
  for (const FolderWatch::Change& change : changes) {
    change.is_gone ? forget(change.folder) : note_change(change);
  }
  return !changes.empty();
}

void GuardWatcher::note_change(const FolderWatch::Change& change) {
  Watched& folder = watched_[change.folder];
  if (folder.path.empty() && folder.copies.contains(change.name)) {
    changed_copies_.insert(change.name);
  } else {
    changed_copies_.insert(folder.copies.begin(), folder.copies.end());
  }
  if (folder.path.empty()) return;
  folder.is_quiet = false;
  saw_write_ = true;
  if (urgent_.size() >= kMaxUrgentFolders) {
    owes_a_walk_ = true;
    return;
  }
  const std::string path = change.name == "." ? folder.path : join_path(folder.path, change.name);
  if (folder.is_walked && change.is_folder) urgent_[path] = true;
  if (folder.is_walked && state_.scope.is_telling_name(change.name))
    urgent_.try_emplace(folder.path, false);
  look_again_for(path, true);
  if (const auto listing = listed_.find(folder.path); listing != listed_.end()) {
    for (const std::string& origin : listing->second) urgent_.try_emplace(origin, false);
  }
}

void GuardWatcher::look_again_for(const std::string& path, bool with_all_below) {
  const auto add = [&](const std::set<std::string>& origins) {
    for (const std::string& origin : origins) urgent_.try_emplace(origin, false);
  };
  if (const auto same = looked_at_.find(path); same != looked_at_.end()) add(same->second);
  if (!with_all_below) return;
  const std::string start = path + "/";
  for (auto below = looked_at_.lower_bound(start);
       below != looked_at_.end() && below->first.starts_with(start); ++below) {
    add(below->second);
  }
}

// Or a long run's temporary folders would use up memory, and in the end all the watches.
void GuardWatcher::forget(std::size_t number) {
  const Watched& folder = watched_[number];
  const auto heir = numbers_.find(folder.inode);
  if (heir != numbers_.end() && heir->second == number) numbers_.erase(heir);
  changed_copies_.insert(folder.copies.begin(), folder.copies.end());
  const std::string& path = folder.path;
  const auto has_gone = [&](const std::string& origin) {
    return !origin.empty() && is_within(origin, path);
  };
  if (!path.empty() && !has_entry(path)) {
    for (Origins* trails : {&looked_at_, &listed_}) {
      for (auto it = trails->lower_bound(path);
           it != trails->end() && it->first.starts_with(path);) {
        std::erase_if(it->second, has_gone);
        it = it->second.empty() ? trails->erase(it) : std::next(it);
      }
    }
  }
  watched_.erase(number);
}

// A write through a mapping, or through another name of the file, raises no event here.
// Nor does `corral discard`.
void GuardWatcher::check_known_files() {
  const Clock::time_point began = Clock::now();
  if (began < next_check_) return;
  if (state_.holder.forget_settled()) owes_all_copies_ = true;
  for (const std::string& path : state_.known.changed_files()) look_again_for(path, false);
  next_check_ =
      began + std::max<Clock::duration>((Clock::now() - began) * kRestsForACheck, kShortestCheck);
}

void GuardWatcher::tend_copies() {
  const bool is_all = std::exchange(owes_all_copies_, false);
  const std::set<std::string> changed = std::exchange(changed_copies_, {});
  has_restless_copies_ = parts_.covers.tend(is_all ? nullptr : &changed);
  has_restless_copies_ =
      parts_.diversions.tend(is_all ? nullptr : &changed) || has_restless_copies_;
}

void GuardWatcher::take_a_turn() {
  follow_moves();
  read_changes();
  check_known_files();
  state_.history.tend();
  tend_copies();
  std::vector<Candidate> candidates;
  for (std::size_t count = 0; count < kFoldersInATurn; ++count) {
    if (!urgent_.empty()) {
      const auto next = urgent_.extract(urgent_.begin());
      for (std::string& path : visit(next.key(), candidates)) {
        if (next.mapped()) urgent_[std::move(path)] = true;
      }
    } else if (!unwalked_.empty()) {
      for (std::string& path : visit(unwalked_.front(), candidates))
        unwalked_.push_back(std::move(path));
      unwalked_.pop_front();
    }
  }
  follow(std::move(candidates));
  state_.history.tend();
  note_owner_if_due();
  for (const HeldFile& file : std::exchange(state_.newly_held, {})) events_.held(file);
}

// Were corral killed, held files could not follow a project that has been renamed.
void GuardWatcher::note_owner_if_due() {
  if (state_.holder.count() == 0 && state_.moves.empty()) return;
  if (std::exchange(has_noted_owner_, true)) return;
  std::string project = state_.locations.project;
  for (const FolderMove& move : state_.moves) move.apply(project);
  note_owner_of_held(state_.locations, project);
}

void GuardWatcher::follow(std::vector<Candidate> candidates) {
  // As in the sweep, the first look only learns.
  Classifier first(state_.baseline);
  first.follow(candidates);
  for (const Trail& trail : first.trails()) keep_trail(trail);
  if (!first.failures().empty()) owes_a_walk_ = saw_write_ = true;
  if (first.suspects().empty()) return;
  saw_write_ = true;
  state_.known.load_kept();
  // In this order, as the host's git is either still at work or has written its reflog.
  const bool host_git_works = host_git_is_at_work(state_.scope.roots());
  parts_.covers.tend(nullptr);
  Classifier second(state_.baseline);
  second.follow(std::move(candidates));
  for (const std::string& origin : parts_.triage.handle(second.suspects(), host_git_works))
    urgent_.try_emplace(origin, false);
  has_restless_copies_ = true;
}

// Its folder is watched closely from now on. What happened there before that is looked for again.
void GuardWatcher::keep_trail(const Trail& trail) {
  Origins& trails = trail.was_listed ? listed_ : looked_at_;
  if (state_.scope.area(trail.path) != plan::GuardSpec::Area::Open) return;
  if (trails.size() >= kMaxTrails) {
    is_watching_all_ = false;
    return;
  }
  trails[trail.path].insert(trail.origin);
  const std::string path(trail.was_listed ? trail.path : parent_of(trail.path));
  const Fd folder = open_no_links(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
  const auto number = folder ? watch_->add(folder.get(), true) : std::nullopt;
  if (!number) return;
  Watched& watched = watched_[*number];
  if (watched.path != path || !watched.is_close) urgent_.try_emplace(trail.origin, false);
  watched.path = path;
  watched.is_close = true;
}

// Watching comes before listing, so that no change falls between the two. Gives the subfolders.
std::vector<std::string> GuardWatcher::visit(const std::string& path,
                                             std::vector<Candidate>& candidates) {
  const GuardScope& scope = state_.scope;
  if (path.empty()) std::ranges::move(scope.standing_candidates(), std::back_inserter(candidates));
  if (!scope.is_walked(path) && !scope.plan().roots.contains(path)) return {};
  const Fd folder = open_no_links(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
  struct stat status {};
  const bool is_open = folder && fstat(folder.get(), &status) == 0;
  const auto number = is_open ? watch_->add(folder.get(), false) : std::nullopt;
  const auto entries = is_open ? read_folder(folder) : std::nullopt;
  if (is_open && !number) is_watching_all_ = false;
  if (number) {
    Watched& watched = watched_[*number];
    if (!std::exchange(watched.is_walked, true)) {
      // Once the sweep is certain, what it would not list need not be dated.
      watched.is_quiet = watched.is_quiet && entries && !(saw_write_ && scope.is_bulk(path)) &&
                         !has_changed_since(status, state_.baseline.start) &&
                         !has_changed_file(folder.get(), *entries);
      saw_write_ = saw_write_ || !watched.is_quiet;
      if (has_walked_) look_again_for(path, true);
    }
    watched.path = path;
    watched.inode = {status.st_dev, status.st_ino};
    numbers_[watched.inode] = *number;
  }
  if (!entries) {
    saw_write_ = true;
    return {};
  }
  std::ranges::move(scope.candidates_in(path, *entries), std::back_inserter(candidates));
  return scope.subfolders(path, *entries);
}

bool GuardWatcher::has_changed_file(int folder, const std::vector<FolderEntry>& entries) const {
  return std::ranges::any_of(entries, [&](const FolderEntry& entry) {
    struct stat status {};
    return entry.kind != FolderEntry::Kind::Folder &&
           (fstatat(folder, entry.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0 ||
            has_changed_since(status, state_.baseline.start));
  });
}

}  // namespace corral::workspace
