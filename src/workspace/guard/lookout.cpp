#include "workspace/guard/lookout.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <iterator>

#include "base/path.h"
#include "host/guard_list.h"

namespace corral {
namespace {

using std::chrono::milliseconds;

constexpr std::size_t kFoldersInATurn = 128;
constexpr std::size_t kMaxUrgentFolders = 10'000;  // past this, the whole tree is walked again
constexpr int kRestsForATurn = 3;                  // so it takes at most a quarter of a core
constexpr milliseconds kShortestRest{5};
constexpr int kRestsForAPoll = 50;
constexpr milliseconds kShortestPoll{250};

}  // namespace

Lookout::Lookout(const Baseline& baseline, Holder& holder, const PendingSweep& pending,
                 std::function<void()> overwhelmed)
    : baseline_(baseline),
      holder_(holder),
      pending_(pending),
      overwhelmed_(std::move(overwhelmed)) {
  thread_ = std::thread([this] {
    try {
      keep_watch();
    } catch (const std::exception& error) {
      has_lost_changes_ = saw_write_ = true;
      result_.problems.push_back(std::string("the guard stopped watching: ") + error.what());
    }
  });
}

Lookout::~Lookout() {
  stop();
}

void Lookout::stop() {
  if (!thread_.joinable()) return;
  stop_.writer.reset();
  thread_.join();
  // Other programs may go on writing there.
  constexpr int kMostReads = 64;
  for (int count = 0; read_changes() && !has_lost_changes_; ++count) {
    has_lost_changes_ = has_lost_changes_ || count == kMostReads;
  }
}

bool Lookout::is_quiet(const struct stat& folder) const {
  const auto number = numbers_.find({folder.st_dev, folder.st_ino});
  return !has_lost_changes_ && number != numbers_.end() && watched_.at(number->second).is_quiet;
}

void Lookout::keep_watch() {
  // Of a shared folder, too little is watched to vouch for it.
  saw_write_ = std::ranges::any_of(baseline_.territory.plan().roots, [](const auto& root) {
    return root.second == GuardPlan::Reach::Top;
  });
  walk_all_again();
  Clock::duration walk_cost{};
  Clock::time_point next_poll;
  while (true) {
    const Clock::time_point began = Clock::now();
    const bool is_walking = !unwalked_.empty();
    read_changes();
    take_a_turn();
    if (result_.held.size() > kMaxHeldOnSight) return overwhelmed_();
    const Clock::duration turn = Clock::now() - began;
    if (is_walking) walk_cost += turn;
    if (is_walking && unwalked_.empty()) {
      next_poll = began + std::max<Clock::duration>(walk_cost * kRestsForAPoll, kShortestPoll);
      walk_cost = {};
      if (!std::exchange(has_walked_, true)) baseline_.known.save(pending_.oldest_start());
    }
    if (!rest(std::max<Clock::duration>(turn * kRestsForATurn, kShortestRest), false)) return;
    if (!unwalked_.empty() || !urgent_.empty()) continue;
    if (std::exchange(owes_a_walk_, false) || (!is_watching_all_ && Clock::now() >= next_poll)) {
      walk_all_again();
    } else if (!rest(is_watching_all_ ? std::chrono::hours(1) : next_poll - Clock::now(), true)) {
      return;
    }
  }
}

// False once it is told to stop.
bool Lookout::rest(Clock::duration time, bool until_a_change) {
  std::array<pollfd, 2> sources = {
      {{stop_.reader.get(), POLLIN, 0}, {until_a_change ? watch_.fd() : -1, POLLIN, 0}}};
  const auto timeout =
      std::max<milliseconds::rep>(std::chrono::ceil<milliseconds>(time).count(), 0);
  poll(sources.data(), sources.size(), static_cast<int>(timeout));
  return sources[0].revents == 0;
}

void Lookout::walk_all_again() {
  for (std::string& root : baseline_.territory.roots()) unwalked_.push_back(std::move(root));
}

// False if there were none.
bool Lookout::read_changes() {
  std::vector<FolderWatch::Change> changes;
  if (!watch_.take(changes)) has_lost_changes_ = owes_a_walk_ = saw_write_ = true;
  for (const FolderWatch::Change& change : changes) {
    if (change.is_gone) {
      forget(change.folder);
      continue;
    }
    Watched& folder = watched_.at(change.folder);
    folder.is_quiet = false;
    saw_write_ = true;
    if (urgent_.size() >= kMaxUrgentFolders) {
      owes_a_walk_ = true;
      continue;
    }
    if (change.is_folder) urgent_[normalise(join_path(folder.path, change.name))] = true;
    if (matters_to_git(change.name)) urgent_.try_emplace(folder.path, false);
    if (fold_case(name_of(folder.path)) == "hooks") {
      urgent_.try_emplace(std::string(parent_of(folder.path)), false);
    }
  }
  return !changes.empty();
}

// Or a long run's temporary folders would use up memory, and in the end all the watches.
void Lookout::forget(std::size_t number) {
  const auto heir = numbers_.find(watched_.at(number).inode);
  if (heir != numbers_.end() && heir->second == number) numbers_.erase(heir);
  watched_.erase(number);
}

void Lookout::take_a_turn() {
  std::vector<Lead> leads;
  for (std::size_t count = 0; count < kFoldersInATurn; ++count) {
    if (!urgent_.empty()) {
      const auto next = urgent_.extract(urgent_.begin());
      for (std::string& path : visit(next.key(), leads)) {
        if (next.mapped()) urgent_[std::move(path)] = true;
      }
    } else if (!unwalked_.empty()) {
      for (std::string& path : visit(unwalked_.front(), leads))
        unwalked_.push_back(std::move(path));
      unwalked_.pop_front();
    }
  }
  if (has_walked_) std::erase_if(leads, [](const Lead& lead) { return !lead.concerns_git(); });
  // As in the sweep, the first look only learns.
  Inspector first(baseline_);
  first.follow(leads);
  if (first.suspects().empty()) return;
  baseline_.known.load_kept();
  Inspector second(baseline_);
  second.follow(std::move(leads));
  Unlocker unlocker(baseline_.territory);
  SweepResult turn;
  hold_suspects(second, true, holder_, unlocker, turn);
  // What fails here is tried again, and reported, by the sweep.
  std::ranges::move(turn.held, std::back_inserter(result_.held));
}

// Watching comes before listing, so that no change falls between the two. Gives the subfolders.
std::vector<std::string> Lookout::visit(const std::string& path, std::vector<Lead>& leads) {
  const Territory& territory = baseline_.territory;
  if (!territory.is_walked(path) && !territory.plan().roots.contains(path)) return {};
  const Fd folder = open_no_links(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
  struct stat status {};
  const bool is_open = folder && fstat(folder.get(), &status) == 0;
  const auto number = is_open ? watch_.add(folder.get(), name_of(path) == "hooks") : std::nullopt;
  const auto entries = is_open ? read_folder(folder) : std::nullopt;
  if (is_open && !number) is_watching_all_ = false;
  if (number && !watched_.contains(*number)) {
    // Once the sweep is certain, what it would not list need not be dated.
    const bool is_quiet = entries && !(saw_write_ && territory.is_bulk(path)) &&
                          !has_changed_since(status, baseline_.start) &&
                          !has_changed_file(folder.get(), *entries);
    watched_[*number] = {path, {status.st_dev, status.st_ino}, is_quiet};
    saw_write_ = saw_write_ || !is_quiet;
  }
  if (number) {
    watched_[*number].path = path;
    numbers_[{status.st_dev, status.st_ino}] = *number;
  }
  if (!entries) {
    saw_write_ = true;
    return {};
  }
  for (Lead& lead : territory.leads_in(path, *entries)) {
    if (number && lead.concerns_git()) watch_.add(folder.get(), true);
    leads.push_back(std::move(lead));
  }
  return territory.subfolders(path, *entries);
}

bool Lookout::has_changed_file(int folder, const std::vector<FolderEntry>& entries) const {
  return std::ranges::any_of(entries, [&](const FolderEntry& entry) {
    struct stat status {};
    return entry.kind != FolderEntry::Kind::Folder &&
           (fstatat(folder, entry.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0 ||
            has_changed_since(status, baseline_.start));
  });
}

}  // namespace corral
