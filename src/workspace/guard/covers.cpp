#include "workspace/guard/covers.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/error.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "base/resolve.h"
#include "plan/git_help.h"
#include "workspace/file_system.h"
#include "workspace/guard/platform.h"

namespace corral::workspace {
namespace {

// An editor, or git, removes a file and then makes it again.
constexpr std::chrono::milliseconds kTimeToReplace{250};
constexpr std::size_t kMaxCovers = 256;

CopyPair::Kind kind_of_pair(plan::GuardSpec::Covered::Kind kind) {
  if (kind == plan::GuardSpec::Covered::Kind::GitConfig) return CopyPair::Kind::GitConfig;
  return kind == plan::GuardSpec::Covered::Kind::Reflog ? CopyPair::Kind::Reflog
                                                        : CopyPair::Kind::Files;
}

std::optional<struct stat> status_of_side(const CopyPair::Side& side) {
  struct stat status {};
  if (fstatat(side.folder.get(), side.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0)
    return status;
  if (is_failure_to_look(errno)) throw_errno("look at", side.name);
  return std::nullopt;
}

struct stat status_of_open(const Fd& file) {
  struct stat status {};
  fstat(file.get(), &status);
  return status;
}

}  // namespace

CopyPair::Side Covers::new_copy() {
  return {duplicate(state_.folder.copies()), "copy-" + std::to_string(++copies_)};
}

bool Covers::mount(const std::string& copy, const std::string& inside, const Fd& object) {
  return object && init_.bind({copy, inside, status_of_open(object).st_ino});
}

// They cost each start of these programs a little, so only a run has them that may want to
// remove a copy: one in the work tree, or a submodule's.
void Covers::help_file_tools() {
  if (std::exchange(helps_file_tools_, true)) return;
  for (const std::string& tool : state_.scope.plan().file_tools)
    init_.bind({plan::kHelpLauncher, tool});
}

// The mount of a folder's copy hides the covers that the plan has put within that folder.
void Covers::lay_stand_ins(const CopyPair::Setup& setup) {
  for (const auto& [path, text] : state_.scope.plan().stand_ins) {
    if (path == setup.path || !is_within(path, setup.path)) continue;
    const FilePlace place(setup.copy.folder.get(),
                          join_path(setup.copy.name, relative_to(path, setup.path)));
    if (!place.folder) continue;
    place.write({text.value_or(""), static_cast<mode_t>(S_IFREG | (text ? 0444 : 0))});
    init_.bind({path, path, 0, true});
  }
}

void Covers::lay(const plan::GuardSpec::Covered& covered) {
  FilePlace place(covered.path);
  // Another run's guard has diverted it since this run was planned.
  const auto is_diverted = [&] {
    const auto target = read_link(place.name, place.folder.get());
    return target && parent_of(*target) == state_.scope.plan().links_folder();
  };
  if (is_diverted()) return;
  Fd object = open_no_links(place.folder.get(), place.name, kPathOnly);
  if (!object && (errno == ENOENT || place.open_error == ENOENT)) return;
  // Or it has done so just now.
  if (!object && errno == ELOOP && is_diverted()) return;
  if (!object) {
    const int code = place.folder ? errno : place.open_error;
    if (is_failure_to_look(code)) throw SystemError("copy " + covered.path, code);
  }
  const bool is_reflog = covered.kind == plan::GuardSpec::Covered::Kind::Reflog;
  if (object) {
    CopyPair pair(state_, {.path = covered.path,
                           .kind = kind_of_pair(covered.kind),
                           .host = {std::move(place.folder), place.name},
                           .copy = new_copy(),
                           .hides_credentials = covered.hides_credentials});
    if (pair.fill()) {
      mount(pair.setup().copy.name, covered.path, object);
      lay_stand_ins(pair.setup());
      // An earlier command may have given the file a second name.
      const struct stat status = status_of_open(object);
      pair.set_vouching(state_.scope.plan().has_firm_covers &&
                        (S_ISDIR(status.st_mode) || status.st_nlink == 1));
      const bool is_submodules = covered.path.find("/modules/") != std::string::npos;
      if (!pair.is_in_git_folder() || is_submodules) help_file_tools();
      covers_.push_back({std::move(pair), covered.path, std::move(object)});
      return;
    }
    remove_tree(state_.folder.copies(), pair.setup().copy.name);
  }
  if (is_reflog) return;
  if (covered.hides_credentials)
    throw Error("cannot make a copy of " + covered.path + " without its credentials");
  init_.bind({covered.path, covered.path, 0, true});
  if (state_.scope.is_top(parent_of(covered.path))) state_.scope.note_read_only(covered.path);
  state_.read_only.push_back(covered.path);
}

// The host's version is covered under another name first, so that the command never sees it.
bool Covers::lay_late(const Suspect& suspect, bool yields) {
  FilePlace place(suspect.path);
  const std::string inside = state_.scope.path_inside(suspect.path);
  if (covers_.size() >= kMaxCovers || !place.folder) return false;
  std::erase_if(covers_, [&](const Cover& it) { return it.pair.setup().path == suspect.path; });
  CopyPair::Side copy = new_copy();
  const FilePlace draft(join_path(parent_of(suspect.path), draft_name()));
  Fd object;
  bool is_laid = false;
  try {
    copy_for_sandbox(place, *suspect.file.body, copy, state_.folder);
    draft.write(suspect.replacement.value_or(FileBody{"", suspect.file.body->mode}));
    object = open_no_links(draft.folder.get(), draft.name, kPathOnly);
    if (!suspect.replacement)
      state_.folder.note_placeholder(suspect.path, status_of_open(object).st_ino);
    is_laid = mount(copy.name, join_path(parent_of(inside), draft.name), object) &&
              (!yields || is_still_there(suspect)) &&
              exchange_entries(draft.folder.get(), draft.name, place.folder.get(), place.name);
  } catch (const SystemError&) {
    is_laid = false;  // as on a full disk
  }
  Fd original = is_laid ? open_unless_copied(draft, copy) : Fd();
  if (unlinkat(draft.folder.get(), draft.name.c_str(), 0) < 0 && is_laid && errno == EISDIR) {
    is_laid = !exchange_entries(draft.folder.get(), draft.name, place.folder.get(), place.name);
    unlinkat(draft.folder.get(), draft.name.c_str(), 0);
  }
  if (!is_laid) {
    unlinkat(copy.folder.get(), copy.name.c_str(), 0);
    return false;
  }
  CopyPair pair(state_, {.path = suspect.path,
                         .host = {std::move(place.folder), place.name},
                         .copy = std::move(copy),
                         .reason = suspect.reason});
  pair.adopt(std::move(original), *suspect.file.body);
  pair.sync();
  covers_.push_back({std::move(pair), inside, std::move(object), false, !suspect.replacement});
  return true;
}

bool Covers::is_in_place(const Cover& cover) {
  const auto now = status_of_side(cover.pair.setup().host);
  const struct stat covered = status_of_open(cover.object);
  return now && now->st_dev == covered.st_dev && now->st_ino == covered.st_ino;
}

bool Covers::is_seen_in_place(const Cover& cover) try {
  return is_in_place(cover);
} catch (const SystemError&) {
  return false;
}

CoverState Covers::state_of(const std::string& path) const {
  for (const Cover& cover : covers_) {
    const CopyPair::Setup& setup = cover.pair.setup();
    if (!cover.pair.vouches() || !is_within(path, setup.path)) continue;
    if (current_path_of(setup.host.folder.get()) != parent_of(setup.path)) break;
    if (state_.is_open_to_others(setup.path)) break;
    return is_seen_in_place(cover) ? CoverState::Covered : CoverState::Changing;
  }
  return CoverState::None;
}

std::set<std::string> Covers::vouching_paths() const {
  std::set<std::string> paths;
  for (const Cover& cover : covers_) {
    if (cover.pair.vouches()) paths.insert(cover.pair.setup().path);
  }
  return paths;
}

// The command cannot remove or replace a file while a mount is on it, so the host has, unless
// another run can. Until the mount is back, the command can write the new file too.
bool Covers::follow_replacement(Cover& cover, bool is_last) {
  const CopyPair::Setup& setup = cover.pair.setup();
  if (!cover.pair.vouches() || state_.is_open_to_others(setup.path)) return false;
  cover.pair.note_exposure();
  const auto now = status_of_side(setup.host);
  if (!now) {
    if (!cover.vacant_since) cover.vacant_since = Clock::now();
    if (!is_last && Clock::now() < *cover.vacant_since + kTimeToReplace) return true;
    state_.known.forget(setup.path);
    return false;
  }
  cover.vacant_since.reset();
  if ((now->st_mode & S_IFMT) != (status_of_open(cover.object).st_mode & S_IFMT)) {
    if (!state_.idle.contain(changed_time(*now))) state_.exposed.try_emplace(setup.path);
    state_.approvals.accept_from_host(
        setup.path, {.stamp = FileStamp::of(*now),
                     .body = FilePlace(setup.path).read(KnownFiles::kMaxBodyBytes)});
    return false;
  }
  Fd object = open_no_links(setup.host.folder.get(), setup.host.name, kPathOnly);
  // If this fails it was replaced again, or the run has ended.
  if (mount(setup.copy.name, cover.inside, object) || (is_last && object))
    cover.object = std::move(object);
  return true;
}

// The copy itself takes the host's place, so that whoever has it open goes on writing the file.
bool Covers::uncover(Cover& cover) {
  const CopyPair::Setup& setup = cover.pair.setup();
  const auto copy = status_of_side(setup.copy);
  const struct stat host = status_of_open(cover.object);
  if (!copy || !S_ISREG(copy->st_mode) || setup.kind != CopyPair::Kind::Files) return false;
  state_.folder.note_original(*copy, *copy);  // a rename changes its time
  state_.folder.flush_originals();
  if (copy->st_uid == host.st_uid &&
      renameat(setup.copy.folder.get(), setup.copy.name.c_str(), setup.host.folder.get(),
               setup.host.name.c_str()) == 0) {
    return true;
  }
  const auto body = FilePlace(setup.copy.folder.get(), setup.copy.name).read(CopyPair::kMaxBytes);
  try {
    if (body) FilePlace(setup.host.folder.get(), setup.host.name).write(*body);
    return body.has_value();
  } catch (const SystemError&) {
    return false;
  }
}

// False if the host's file is no placeholder, or the user has filled it.
bool Covers::remove_placeholder(const Cover& cover) {
  if (!cover.is_on_placeholder || status_of_open(cover.object).st_size > 0) return false;
  const CopyPair::Setup& setup = cover.pair.setup();
  unlinkat(setup.host.folder.get(), setup.host.name.c_str(), 0);
  state_.known.forget(setup.path);
  return true;
}

// False once the cover is of no more use. After a failed look it stays, with the command's edits.
bool Covers::tend_one(Cover& cover, bool is_last) try {
  const CopyPair::Setup& setup = cover.pair.setup();
  const std::string folder = current_path_of(setup.host.folder.get());
  if (folder.empty() && is_failure_to_look(errno)) throw_errno("look at", setup.path);
  if (folder.empty()) return false;
  if (const std::string path = join_path(folder, setup.host.name); path != setup.path) {
    state_.follow_moves();
    const std::string inside = state_.scope.path_inside(path);
    if (inside.empty()) return false;
    // The command has moved its folder, and may have had another file under the old path.
    if (std::exchange(cover.inside, inside) != inside) {
      cover.is_lasting = false;
      cover.pair.set_vouching(false);
    }
    cover.pair.move_to(path);
  }
  const bool is_discarded = cover.pair.note_discards();
  if (!is_in_place(cover) && !follow_replacement(cover, is_last)) {
    cover.pair.tell_copys_watchers();
    return false;
  }
  if (!is_in_place(cover)) return true;
  if (is_discarded && remove_placeholder(cover)) {
    cover.pair.discard_held();
    return false;
  }
  cover.pair.sync(is_last);
  if (is_last || cover.is_lasting || cover.pair.differs()) return true;
  const bool is_uncovered = cover.pair.replace_hosts_file([&] { return uncover(cover); });
  if (is_uncovered) state_.idle.note_own_change();
  return !is_uncovered;
} catch (const SystemError& error) {
  const std::string action = "keep the run's last changes to " + cover.pair.setup().path;
  if (is_last) state_.add_problem(SystemError(action, error.code()).what());
  return true;
}

bool Covers::tend(const std::set<std::string>* changed) {
  const auto vouches = [](const Cover& cover) { return cover.pair.vouches(); };
  const auto vouching = std::ranges::count_if(covers_, vouches);
  const auto is_restless = [](const Cover& cover) {
    return cover.pair.needs_another_look() || cover.vacant_since;
  };
  for (auto cover = covers_.begin(); cover != covers_.end();) {
    const bool is_due = changed == nullptr || changed->contains(cover->pair.setup().copy.name) ||
                        is_restless(*cover);
    cover = is_due && !tend_one(*cover, false) ? covers_.erase(cover) : std::next(cover);
  }
  if (std::ranges::count_if(covers_, vouches) < vouching) stops_vouching();
  return std::ranges::any_of(covers_, is_restless);
}

// A repository's config and hooks go only with the repository: when the command has emptied its git
// folder of all else.
int Covers::remove_repository(const std::string& inside) {
  const auto is_there = [&](const Cover& cover) { return parent_of(cover.inside) == inside; };
  const auto config = std::ranges::find_if(covers_, [&](const Cover& cover) {
    return is_there(cover) && cover.pair.setup().kind == CopyPair::Kind::GitConfig;
  });
  if (config == covers_.end()) return EBUSY;
  const std::string path(parent_of(config->pair.setup().path));
  const Fd folder = duplicate(config->pair.setup().host.folder.get());
  const auto is_emptied_cover = [&](const FolderEntry& entry) {
    const auto cover = std::ranges::find(covers_, join_path(inside, entry.name), &Cover::inside);
    return cover != covers_.end() &&
           entries_of(state_.folder.copies(), cover->pair.setup().copy.name).empty();
  };
  const auto is_denied_there = [&](const plan::GuardSpec::Denied& it) {
    return is_within(it.path, inside);
  };
  if (!std::ranges::all_of(entries_of(folder.get(), "."), is_emptied_cover) ||
      std::ranges::any_of(state_.scope.plan().denied, is_denied_there)) {
    return ENOTEMPTY;
  }
  for (Cover& cover : covers_) {
    if (is_there(cover)) cover.pair.set_vouching(false);
  }
  stops_vouching();
  try {
    for (Cover& cover : covers_) {
      if (!is_there(cover)) continue;
      remove_tree(folder.get(), cover.pair.setup().host.name);
      cover.pair.discard_held();
    }
  } catch (const SystemError& error) {
    return error.code();
  }
  std::erase_if(covers_, is_there);
  state_.known.forget_under(path);
  state_.removed_repositories.push_back(path);
  const FilePlace place(path);
  return unlinkat(place.folder.get(), place.name.c_str(), AT_REMOVEDIR) < 0 ? errno : 0;
}

int Covers::remove(const std::string& inside) {
  tend(nullptr);
  const auto cover = std::ranges::find(covers_, inside, &Cover::inside);
  if (cover == covers_.end()) return remove_repository(inside);
  const CopyPair::Setup& setup = cover->pair.setup();
  const bool is_guarded_file = setup.kind != CopyPair::Kind::Reflog;
  if (is_guarded_file && cover->pair.is_in_git_folder()) return EBUSY;
  const bool is_folder = S_ISDIR(status_of_open(cover->object).st_mode);
  if (is_folder && !entries_of(setup.copy.folder.get(), setup.copy.name).empty()) return ENOTEMPTY;
  if (is_folder) cover->pair.sync(true);
  cover->pair.set_vouching(false);
  stops_vouching();
  try {
    if (!is_folder) state_.approvals.accept(setup.path, std::nullopt);
  } catch (const SystemError& error) {
    return error.code();
  }
  if (unlinkat(setup.host.folder.get(), setup.host.name.c_str(), is_folder ? AT_REMOVEDIR : 0) <
      0) {
    return errno;
  }
  if (!is_folder && is_guarded_file && !cover->is_on_placeholder)
    state_.removed.push_back(setup.path);
  cover->pair.discard_held();
  covers_.erase(cover);
  return 0;
}

void Covers::finish() {
  const auto tend_all = [&] {
    std::erase_if(covers_, [&](Cover& cover) { return !tend_one(cover, true); });
  };
  tend_all();
  if (state_.history.is_busy()) {
    state_.history.wait();
    tend_all();
  }
  for (const Cover& cover : covers_) {
    if (cover.pair.holds() && is_seen_in_place(cover)) remove_placeholder(cover);
  }
}

}  // namespace corral::workspace
