#include "workspace/guard/triage.h"

#include <algorithm>

#include "base/error.h"
#include "base/path.h"
#include "workspace/guard/merges.h"
#include "workspace/guard/platform.h"

namespace corral::workspace {
namespace {

constexpr int kMostYields = 3;
constexpr std::size_t kMostTriesKept = 10'000;
constexpr std::chrono::seconds kLongestWait{2};
constexpr std::chrono::seconds kLongestWaitForHostsMove{10};
constexpr std::chrono::seconds kLongestWaitForHooks{60};

}  // namespace

// Whoever has it open may have written it through a mapping, which leaves no later time on it.
bool Triage::is_hosts(const Suspect& suspect) {
  if (!state_.idle.contain(suspect.changed)) return false;
  const Fd file = open_no_links(AT_FDCWD, suspect.path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  return !file || keep_others_out(file.get());
}

Approvals::Answer Triage::excuse(const Suspect& suspect) try {
  const std::string& path = suspect.path;
  KnownFile file = suspect.file;
  if (is_hosts(suspect)) {
    file.is_unsaved = state_.is_shared(path);
    if (file.is_unsaved) {
      // Its content must not vouch for the same later, so the earlier one is what can be put back.
      const KnownFile* known = state_.known.at(path);
      const bool is_plain = known != nullptr && suspect.kind == Candidate::Kind::Plain;
      file.body = is_plain ? known->body : std::nullopt;
      state_.approvals.keep_approved(path, file.body);
    }
    state_.approvals.accept_from_host(path, std::move(file));
    return Approvals::Answer::Yes;
  }
  if (state_.scope.is_forbidden(path)) return Approvals::Answer::No;
  // A new policy can only narrow until it is trusted, and accepting a changed one leaves a note.
  Approvals::Answer answer =
      suspect.kind == Candidate::Kind::Policy ? Approvals::Answer::Yes : Approvals::Answer::No;
  if ((suspect.kind == Candidate::Kind::Plain || suspect.kind == Candidate::Kind::Hook) &&
      file.body) {
    const KnownFile* known = state_.known.at(path);
    // The earlier version may have been too large to keep, and an empty one would excuse too much.
    if (known == nullptr || known->body)
      answer = state_.approvals.judge(path, suspect.replacement, *file.body);
  }
  if (answer == Approvals::Answer::Yes)
    state_.approvals.accept(path, std::move(file), suspect.guarded_path);
  return answer;
} catch (const Error& error) {
  state_.add_problem(error.what());
  return Approvals::Answer::No;
}

bool Triage::can_divert(const Suspect& suspect) const {
  // git stops at a commondir that leads nowhere.
  const bool suits = suspect.kind != Candidate::Kind::Link &&
                     suspect.kind != Candidate::Kind::CommonDir && suspect.file.body &&
                     !(suspect.replacement && S_ISLNK(suspect.replacement->mode));
  return suits && state_.scope.plan().has_copies && suspect.diversion.empty() &&
         !state_.scope.is_forbidden(suspect.path) && !state_.scope.is_denied(suspect.path) &&
         state_.scope.area(suspect.path) == plan::GuardSpec::Area::Open;
}

// The host's own git would stumble over a file that was taken from under it. What git obeys at once
// never waits.
bool Triage::must_wait(const Suspect& suspect, Approvals::Answer answer, bool host_git_works) {
  if (suspect.kind == Candidate::Kind::Sequence && host_git_works) return true;
  const bool is_in_work_tree =
      (suspect.kind == Candidate::Kind::Plain || suspect.kind == Candidate::Kind::Hook) &&
      suspect.path.find("/.git/") == std::string::npos;
  // A file that has been put right meanwhile was no suspect, and so its last wait was never ended.
  Wait& wait = waiting_[suspect.path];
  const Clock::time_point now = Clock::now();
  if (now - std::exchange(wait.last_seen, now) > kLongestWait) wait.began = now;
  const Clock::duration waited = now - wait.began;
  const bool is_asking = answer == Approvals::Answer::NotYet;
  if (is_asking && state_.history.has_unasked_host_moves())
    return waited < kLongestWaitForHostsMove;
  // A commit's hooks may take the unstaged lines out, and will patch them back in.
  const bool only_loses_lines =
      suspect.replacement && suspect.file.body &&
      has_no_new_line(suspect.replacement->bytes, suspect.file.body->bytes);
  if (is_in_work_tree && only_loses_lines && host_git_is_at_work(state_.scope.roots(), true))
    return waited < kLongestWaitForHooks;
  return is_in_work_tree && waited < kLongestWait &&
         (host_git_works || (is_asking && !can_divert(suspect)));
}

bool Triage::hold(Suspect suspect, Unlocker& unlocker, bool is_retry) {
  try {
    if (suspect.file.body && suspect.settings.empty() && !state_.scope.is_forbidden(suspect.path)) {
      state_.approvals.bring_back_nearest(suspect.path, suspect.replacement, *suspect.file.body,
                                          is_last_);
    }
    unlocker.unlock(std::string(parent_of(suspect.path)), S_IWUSR);
    const FilePlace place(suspect.path);
    clear_lock_flags(place.folder.get(), ".");
    clear_lock_flags(place.folder.get(), place.name);
    std::optional<HeldFile> held = state_.holder.hold(suspect);
    if (held) state_.newly_held.push_back(std::move(*held));
    return held.has_value();
  } catch (const Error& error) {
    if (!is_last_) return false;  // the sweep tries again
    if (!is_retry && is_still_there(suspect)) return hold(std::move(suspect), unlocker, true);
    state_.add_problem(error.what());
    return false;
  }
}

// Claude Code refuses to write its settings through a link.
bool Triage::must_stay_a_file(const std::string& path) const {
  const std::string& project = state_.locations.project;
  return path == join_path(project, ".mcp.json") || is_within(path, join_path(project, ".claude"));
}

// git may write a file twice in a row, and must not be shown the first again. So it yields to a
// writer, but only a few times.
void Triage::take_off(const Suspect& suspect) {
  const Fd turn = state_.folder.take_turn();
  Unlocker unlocker(state_.scope);
  if (can_divert(suspect)) {
    const bool yields = tries_.size() < kMostTriesKept && ++tries_[suspect.path] <= kMostYields;
    const auto has_lost = [&] { return yields && !is_still_there(suspect); };
    unlocker.unlock(std::string(parent_of(suspect.path)), S_IWUSR);
    // Another sandbox would not have the mount, and so would lose its edit.
    const bool suits_a_cover = (suspect.replacement || must_stay_a_file(suspect.path)) &&
                               S_ISREG(suspect.file.body->mode) && suspect.settings.empty() &&
                               suspect.path.find("/.git/") == std::string::npos &&
                               !state_.folder.has_company();
    if (suspect.path.find("/.git/") == std::string::npos) covers_.help_file_tools();
    if (has_lost()) return;
    const bool is_covered = suits_a_cover && covers_.lay_late(suspect, yields);
    if (!is_covered && has_lost()) return;
    tries_.erase(suspect.path);
    if (is_covered || diversions_.divert(suspect)) return;
  }
  if (is_still_there(suspect)) hold(suspect, unlocker);
}

std::set<std::string> Triage::handle(const Suspects& suspects, bool host_git_works) {
  std::set<std::string> again;
  for (const auto& [path, suspect] : suspects) {
    if (!suspect.diversion.empty() && diversions_.adopt(suspect)) continue;
    const Approvals::Answer answer =
        suspect.diversion.empty() ? excuse(suspect) : Approvals::Answer::No;
    again.insert(suspect.origin);  // what it leads to, or what is put back, is still to be seen
    if (answer != Approvals::Answer::Yes) {
      const bool may_wait = suspect.kind == Candidate::Kind::Plain ||
                            suspect.kind == Candidate::Kind::Hook ||
                            suspect.kind == Candidate::Kind::Sequence;
      if (may_wait && must_wait(suspect, answer, host_git_works)) continue;
      take_off(suspect);
      state_.idle.note_own_change();
    }
    waiting_.erase(path);
  }
  return again;
}

bool Triage::settle(const Suspects& suspects, Unlocker& unlocker) {
  is_last_ = true;
  bool has_changed = false;
  std::vector<const Suspect*> left;
  for (const auto& [path, suspect] : suspects) {
    const bool is_link = !suspect.diversion.empty();
    if (is_link) unlocker.unlock(std::string(parent_of(path)), S_IWUSR);
    if (is_link ? diversions_.adopt(suspect) : excuse(suspect) == Approvals::Answer::Yes) {
      has_changed = has_changed || !is_link || suspect.diversion.starts_with(state_.folder.id());
    } else {
      left.push_back(&suspect);
    }
  }
  diversions_.finish();
  for (const Suspect* suspect : left) {
    const bool is_excused =
        suspect->diversion.empty() && excuse(*suspect) == Approvals::Answer::Yes;
    const Fd turn = state_.folder.take_turn();
    // Another run's guard has just taken it off.
    const bool is_gone =
        suspect->diversion.empty() &&
        parent_of(read_link(suspect->path).value_or("/")) == state_.scope.plan().links_folder();
    has_changed = is_excused || is_gone || hold(*suspect, unlocker) || has_changed;
  }
  return has_changed;
}

}  // namespace corral::workspace
