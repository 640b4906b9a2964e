#include "workspace/guard/live_guard.h"

#include <optional>

#include "base/error.h"
#include "base/path.h"
#include "base/test_switches.h"
#include "plan/grant.h"
#include "workspace/guard/config_relay.h"
#include "workspace/guard/first_listing.h"
#include "workspace/guard/watcher.h"

namespace corral::workspace {

struct LiveGuard::Parts {
  Parts(const plan::GuardSpec& plan, const host::Locations& locations, const record::StoredRun& run)
      : pending(locations.state, run, plan), state(plan, locations, run, pending.start()) {}

  // Were corral killed, what the host changes under a cover would still be known for the host's.
  void update_note(const plan::GuardSpec& more = {}) {
    plan::GuardSpec plan = plan::with_roots_of(state.scope.plan(), more);
    const std::set<std::string> paths = covers.vouching_paths();
    for (const std::string& path : paths) {
      // The command can rename any other folder.
      if (state.scope.is_top(parent_of(path))) plan.areas[path] = plan::GuardSpec::Area::Fixed;
    }
    pending.update(plan, paths);
  }

  // They are the user's whatever their age, as the command has not been able to write them.
  void take_as_users(const KnownFiles& found) {
    for (auto [path, file] : found.all()) {
      const std::size_t at = (path + "/").find("/.git/");
      if (at != std::string::npos) state.earlier_repositories.insert(path.substr(0, at));
      file.was_kept = file.stamp.changed >= pending.oldest_start() && !pending.is_shared(path);
      state.known.remember(path, std::move(file));
    }
    state.known.save(pending.oldest_start());
  }

  PendingSweep pending;
  GuardState state;
  sandbox::GuardLink init;
  Covers covers{state, init};
  Diversions diversions{state};
  Triage triage{state, covers, diversions};
  FirstListing listing;
  std::optional<ConfigRelay> relay;
  std::optional<Removals> removals;
  std::optional<GuardWatcher> watcher;
  bool has_started = false;
};

LiveGuard::LiveGuard(const plan::GuardSpec& plan, const host::Locations& locations,
                     const record::StoredRun& run)
    : parts_(std::make_unique<Parts>(plan, locations, run)) {
  Parts& it = *parts_;
  try {
    it.state.folder.require();
    if (plan.has_copies) {
      it.removals.emplace(it.state.folder, [&it](const std::string&, const std::string& path) {
        return std::to_string(it.covers.remove(path));
      });
    } else if (!plan.covered.empty()) {
      it.removals.emplace(it.state.folder,
                          std::bind_front(&ConfigRelay::save, &it.relay.emplace(it.state)));
    }
  } catch (const Error&) {
    finish(false);
    throw;
  }
  it.state.is_shared = [&it](const std::string& path) { return it.pending.is_shared(path); };
  it.state.is_open_to_others = [&it](const std::string& path) {
    return it.pending.is_open_to_others(path);
  };
  it.state.baseline.cover_state = [&it](const std::string& path) {
    return it.covers.state_of(path);
  };
  it.covers.stops_vouching = [&it] { it.update_note(); };
}

LiveGuard::~LiveGuard() = default;

std::string LiveGuard::shared_folder() const {
  return parts_->state.folder.shared_path();
}

std::string LiveGuard::links_folder() const {
  return parts_->state.folder.links_path();
}

Fd LiveGuard::open_link() {
  auto [here, there] = Channel::make_pair();
  parts_->init = sandbox::GuardLink(std::move(here));
  return duplicate(there.fd());
}

std::vector<std::string> LiveGuard::start(Events events) {
  Parts& it = *parts_;
  GuardState& state = it.state;
  state.baseline.presumption = Presumption::All;
  it.listing = list_before_launch(state.baseline);
  if (state.scope.guard_hooks_anywhere(hook_folders_of_bare_repositories(state.baseline))) {
    it.listing = list_before_launch(state.baseline);
    it.update_note();
  }
  state.baseline.presumption = it.listing.is_whole ? Presumption::None : Presumption::ByAge;
  if (it.listing.is_whole) state.known.forget_unseen();
  state.known.save(it.pending.oldest_start());
  state.note_repositories();
  end_stage("supervisor: list guarded files");
  state.history.note_start(it.listing.git_folders, state.is_shared);
  for (const plan::GuardSpec::Covered& covered : state.scope.plan().covered) {
    if (!it.relay) it.covers.lay(covered);
  }
  state.folder.flush_originals();
  if (!state.scope.plan().covered.empty()) it.update_note();
  std::vector<std::string> read_only = state.read_only;
  it.has_started = true;
  it.init.send_ready(state.folder.open_end_note());
  it.watcher.emplace(
      GuardWatcher::Parts{state, it.covers, it.diversions, it.triage,
                          it.removals ? &*it.removals : nullptr, it.pending.oldest_start()},
      GuardWatcher::Events{.began = [&it] { it.state.idle.watch(it.init.take_proc()); },
                           .held = std::move(events.held),
                           .moved = [&it] { it.update_note(); },
                           .overwhelmed = std::move(events.overwhelmed)});
  return read_only;
}

// The listing may take seconds, so it is made apart, while the watcher goes on.
std::vector<std::string> LiveGuard::add_roots(const plan::GuardSpec& more,
                                              const std::function<void()>& show) {
  Parts& it = *parts_;
  GuardState& state = it.state;
  GuardScope scope(more);
  KnownFiles found(join_path(state.locations.project_state, kGuardStateName), current_moment());
  const Baseline baseline{scope, found, current_moment(), Presumption::All};
  FirstListing listing = list_before_launch(baseline);
  if (scope.guard_hooks_anywhere(hook_folders_of_bare_repositories(baseline)))
    listing = list_before_launch(baseline);
  std::vector<std::string> read_only;
  it.watcher->interrupt([&] {
    it.take_as_users(found);
    it.update_note(scope.plan());
    // The commits that are there must be noted before the command can add any.
    state.history.note_start(listing.git_folders, state.is_shared);
    try {
      show();
    } catch (const Error&) {
      it.update_note();
      throw;
    }
    state.scope.add_roots(scope.plan());
    state.history.open_logs();
    if (!listing.is_whole) state.baseline.presumption = Presumption::ByAge;
    it.listing.git_folders.merge(listing.git_folders);
    state.read_only.clear();
    for (const plan::GuardSpec::Covered& covered : more.covered) it.covers.lay(covered);
    state.folder.flush_originals();
    it.update_note();
    read_only = state.read_only;
  });
  return read_only;
}

void LiveGuard::note_pause() {
  parts_->state.idle.sample_now();
}

GuardResult LiveGuard::finish(bool lists_changes, const std::function<void()>& has_written) {
  Parts& it = *parts_;
  GuardState& state = it.state;
  Swept swept{.git_folders = it.listing.git_folders};
  if (it.has_started) {
    if (it.watcher) it.watcher->stop();
    state.idle.watch({});
    state.idle.note_own_change();
    state.follow_moves();
    if (it.relay) it.relay->finish();
    it.covers.finish();
    it.diversions.finish();
    ChangeListing listing{lists_changes ? state.locations.project : ""};
    for (const FolderMove& move : state.moves) move.apply(listing.folder);
    if (it.watcher)
      listing.is_quiet = [&](const struct stat& status) { return it.watcher->is_quiet(status); };
    // truncate(2) opens no file, and so passes the watcher by.
    if (!it.watcher || !it.watcher->saw_no_write() || !state.moves.empty() ||
        !state.known.changed_files().empty()) {
      swept = sweep(state, it.triage, listing, it.listing.bulk);
      state.history.note_end(swept.git_folders);
    }
    state.known.save(it.pending.oldest_start());
  }
  state.folder.note_end();
  has_written();
  GuardResult result = conclude_guard(state, std::move(swept.changed));
  it.pending.settle();
  return result;
}

}  // namespace corral::workspace
