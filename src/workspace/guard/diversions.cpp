#include "workspace/guard/diversions.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "base/error.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/resolve.h"
#include "sandbox/git_help.h"
#include "workspace/file_system.h"
#include "workspace/guard/platform.h"
#include "workspace/guard/unlocker.h"

namespace corral::workspace {
namespace {

// Whatever stores a file makes a lock in the git folder. That of a linked work tree lies elsewhere.
bool has_git_worked_around(const std::string& path, FileMoment since) {
  for (std::string_view folder = parent_of(path); folder.size() > 1; folder = parent_of(folder)) {
    struct stat status {};
    if (lstat(join_path(folder, ".git").c_str(), &status) == 0)
      return !S_ISDIR(status.st_mode) || has_changed_since(status, since);
  }
  return false;
}

}  // namespace

std::string Diversions::new_name() const {
  return fmt::format("{}-{:016x}", state_.folder.id(), random_bits());
}

CopyPair Diversions::make_pair(const Suspect& suspect, const std::string& name, bool is_link) {
  if (!hosts_versions_) hosts_versions_ = make_folders(state_.scope.plan().links_folder());
  const bool is_config = suspect.kind == Candidate::Kind::GitConfig && !is_link &&
                         suspect.path == suspect.guarded_path;
  return {
      state_,
      {.path = suspect.path,
       .kind = is_config ? CopyPair::Kind::GitConfig : CopyPair::Kind::Files,
       .host = {duplicate(hosts_versions_.get()), name},
       .copy = {duplicate(state_.folder.links()), is_link ? name + sandbox::kLinkTextSuffix : name},
       .is_mounted = false,
       .reason = suspect.reason}};
}

bool Diversions::has_link(const FilePlace& place, const std::string& name) const {
  return place.folder && read_link(place.name, place.folder.get()) ==
                             join_path(state_.scope.plan().links_folder(), name);
}

// The link is made out of the command's sight, unless that is on another file system.
bool Diversions::swap_in_link(const FilePlace& place, const std::string& name, Fd& original) const {
  const std::string target = join_path(state_.scope.plan().links_folder(), name);
  for (const int folder : {state_.folder.own(), place.folder.get()}) {
    const FilePlace draft(folder, draft_name());
    if (symlinkat(target.c_str(), folder, draft.name.c_str()) < 0) continue;
    if (struct stat around{}; geteuid() == 0 && fstat(place.folder.get(), &around) == 0) {
      std::ignore =
          fchownat(folder, draft.name.c_str(), around.st_uid, around.st_gid, AT_SYMLINK_NOFOLLOW);
    }
    const auto exchange = [&] {
      return exchange_entries(folder, draft.name, place.folder.get(), place.name);
    };
    bool is_swapped = exchange();
    if (is_swapped) original = open_unless_copied(draft, {duplicate(state_.folder.links()), name});
    // The command has put a folder there meanwhile.
    if (unlinkat(folder, draft.name.c_str(), 0) < 0 && is_swapped) {
      is_swapped = !exchange();
      unlinkat(folder, draft.name.c_str(), 0);
    }
    if (is_swapped) return true;
  }
  return false;
}

bool Diversions::divert(const Suspect& suspect) {
  const FileBody& body = *suspect.file.body;
  const std::string name = new_name();
  FilePlace place(suspect.path);
  Fd original;
  try {
    CopyPair pair = make_pair(suspect, name, S_ISLNK(body.mode));
    const CopyPair::Setup& setup = pair.setup();
    copy_for_sandbox(place, body, setup.copy, state_.folder);
    if (S_ISLNK(body.mode)) {
      const std::string target =
          path_from(parent_of(state_.scope.path_inside(suspect.path)), body.bytes);
      check(symlinkat(target.c_str(), state_.folder.links(), name.c_str()), "divert", suspect.path);
    }
    if (suspect.replacement) FilePlace(setup.host.folder.get(), name).write(*suspect.replacement);
    if (!swap_in_link(place, name, original)) throw_errno("divert", suspect.path);
    pair.adopt(std::move(original), body);
    pair.set_vouching(true);
    forget(suspect.path, name);
    pair.sync();
    diversions_.push_back(
        {std::move(pair), name, std::move(place.folder), state_.scope.path_inside(suspect.path)});
    return true;
  } catch (const SystemError&) {
    unlinkat(hosts_versions_.get(), name.c_str(), 0);
    return false;
  }
}

// One that git may have put aside goes only when its own link is back.
void Diversions::forget(const std::string& path, const std::string& link) {
  std::erase_if(diversions_, [&](Diversion& diversion) {
    if (diversion.pair.setup().path != path || (diversion.is_put_aside && diversion.name != link))
      return false;
    diversion.pair.discard_held();
    unlinkat(hosts_versions_.get(), diversion.name.c_str(), 0);
    return true;
  });
}

// The same inode if it can be, so that whoever has the copy open goes on writing the file.
void Diversions::replace_link(const FilePlace& place, const std::string& name, int folder,
                              const std::string& file, bool may_share) {
  const FilePlace from(folder, file);
  const FilePlace draft(place.folder.get(), draft_name());
  const auto status = from.status();
  struct stat around {};
  check(fstat(place.folder.get(), &around), "write", place.path);
  if (!may_share || !status || (geteuid() == 0 && status->st_uid != around.st_uid) ||
      linkat(folder, file.c_str(), draft.folder.get(), draft.name.c_str(), 0) < 0) {
    const auto body = from.read(CopyPair::kMaxBytes);
    if (!body) throw_errno("put back", place.path);
    draft.write(*body);
  }
  const auto exchange = [&] {
    return exchange_entries(draft.folder.get(), draft.name, place.folder.get(), place.name);
  };
  if (exchange() && !has_link(draft, name)) exchange();  // the command has just replaced it
  unlinkat(draft.folder.get(), draft.name.c_str(), 0);
  state_.idle.note_own_change();
}

bool Diversions::adopt(const Suspect& link) try {
  const std::string& name = link.diversion;
  const std::string run = name.substr(0, name.find('-'));
  if (run != state_.folder.id()) return state_.folder.has_run(run);
  const int links = state_.folder.links();
  const bool is_link = read_link(name + sandbox::kLinkTextSuffix, links).has_value();
  const std::string file = is_link ? name + sandbox::kLinkTextSuffix : name;
  if (!FilePlace(links, file).status()) return false;

  const auto earlier = std::ranges::find(diversions_, name, &Diversion::name);
  const bool is_known = earlier != diversions_.end();
  const bool is_copied = is_known && is_in_place(*earlier);
  if (is_copied && path_now(*earlier) == link.path) return true;
  if (is_known && !is_copied) forget(std::string(earlier->pair.setup().path), name);
  FilePlace place(link.path);
  // It is no longer under a guarded name, or is a second file. The classifier will look at it anew.
  if (link.kind == Candidate::Kind::Link || is_copied) {
    replace_link(place, name, links, file, !is_copied);
    return true;
  }
  Suspect suspect = link;
  suspect.reason =
      fmt::format("{} {}", link.replacement ? "changed" : "new", is_link ? "link" : "file");
  CopyPair pair = make_pair(suspect, name, is_link);
  const FilePlace hosts(hosts_versions_.get(), name);
  const std::optional<struct stat> saved = hosts.status();
  if (link.replacement && !saved) hosts.write(*link.replacement);
  pair.adopt();
  // The user has saved the file through the link, after the run was killed.
  if (saved && state_.idle.contain(changed_time(*saved))) pair.note_hosts_change(link.replacement);
  pair.set_vouching(true);
  pair.sync();
  forget(link.path, name);
  diversions_.push_back(
      {std::move(pair), name, std::move(place.folder), state_.scope.path_inside(link.path)});
  return true;
} catch (const SystemError&) {
  return false;
}

std::string Diversions::path_now(const Diversion& diversion) {
  const std::string folder = current_path_of(diversion.folder.get());
  return folder.empty() ? "" : join_path(folder, name_of(diversion.pair.setup().path));
}

// In a folder that the command has closed, it is taken to be.
bool Diversions::is_in_place(const Diversion& diversion) {
  const auto target =
      read_link(std::string(name_of(diversion.pair.setup().path)), diversion.folder.get());
  return target ? name_of(*target) == diversion.name : errno == EACCES;
}

// The user may have taken the link for the file: removed it unawares, moved it to another disk, or
// had git store it and take it away. Then the held version is all that is left of their work.
// `path` is empty if its folder has gone too, as a test's own does.
bool Diversions::outlives_its_link(Diversion& diversion, const std::string& path) const {
  const CopyPair& pair = diversion.pair;
  const FilePlace commands_mark(state_.folder.links(),
                                pair.setup().copy.name + sandbox::kRemovedSuffix);
  if (commands_mark.status() || pair.is_in_git_folder()) return false;
  diversion.is_put_aside =
      diversion.is_put_aside || has_git_worked_around(pair.setup().path, diversion.began);
  return diversion.is_put_aside || (path.empty() ? pair.has_told() : !has_entry(path));
}

// False if nothing is left of it.
bool Diversions::tend_one(Diversion& diversion, bool is_last) {
  CopyPair& pair = diversion.pair;
  const std::string path = path_now(diversion);
  const bool is_discarded = pair.note_discards();
  const bool was_gone = std::exchange(diversion.is_gone, path.empty() || !is_in_place(diversion));
  if (!diversion.is_gone && path != pair.setup().path) {
    // The host's version was approved for its old place alone.
    const std::string inside = state_.scope.path_inside(path);
    if (!pair.is_in_git_folder() && std::exchange(diversion.inside, inside) != inside) {
      unlinkat(hosts_versions_.get(), diversion.name.c_str(), 0);
    }
    pair.move_to(path);
  }
  if (diversion.is_gone) {
    if (!was_gone) pair.tell_copys_watchers();
    if (!outlives_its_link(diversion, path)) pair.discard_held();
    return pair.holds();
  }
  if (is_discarded && !FilePlace(hosts_versions_.get(), diversion.name).status()) {
    pair.discard_held();
    unlinkat(diversion.folder.get(), std::string(name_of(path)).c_str(), 0);
    diversion.is_gone = true;
    return false;
  }
  pair.sync(is_last);
  // git may be about to rename a lock file into the folder of copies.
  if (is_last || pair.differs() || pair.is_in_git_folder()) return true;
  try {
    return !pair.replace_hosts_file([&] {
      replace_link(FilePlace(path), diversion.name, state_.folder.links(), pair.setup().copy.name,
                   true);
      return true;
    });
  } catch (const SystemError&) {
    return true;
  }
}

bool Diversions::tend(const std::set<std::string>* changed) {
  const auto is_restless = [](const Diversion& it) {
    return !it.is_gone && it.pair.needs_another_look();
  };
  for (auto next = diversions_.begin(); next != diversions_.end();) {
    const auto diversion = next++;
    const bool is_due = changed == nullptr ||
                        changed->contains(diversion->pair.setup().copy.name) ||
                        is_restless(*diversion);
    if (!is_due) continue;
    state_.watch(diversion->folder.get(), diversion->pair.setup().copy.name);
    if (tend_one(*diversion, false)) continue;
    unlinkat(hosts_versions_.get(), diversion->name.c_str(), 0);
    diversions_.erase(diversion);
  }
  return std::ranges::any_of(diversions_, is_restless);
}

void Diversions::put_back(const Diversion& diversion) {
  const CopyPair::Setup& setup = diversion.pair.setup();
  Unlocker unlocker(state_.scope);
  unlocker.unlock(std::string(parent_of(setup.path)), S_IWUSR);
  const FilePlace place(setup.path);
  const FilePlace hosts(hosts_versions_.get(), diversion.name);
  if (!has_link(place, diversion.name)) return;
  // If there was no room to hold the command's version, the sweep that follows deals with it.
  if (!diversion.pair.holds()) {
    replace_link(place, diversion.name, state_.folder.links(), setup.copy.name, true);
  } else if (hosts.status()) {
    replace_link(place, diversion.name, hosts_versions_.get(), diversion.name, true);
  } else {
    check(unlinkat(place.folder.get(), place.name.c_str(), 0), "remove", setup.path);
  }
}

void Diversions::finish() {
  for (Diversion& diversion : diversions_) tend_one(diversion, true);
  state_.history.wait();
  for (Diversion& diversion : diversions_) {
    try {
      if (!diversion.is_gone && tend_one(diversion, true)) put_back(diversion);
    } catch (const SystemError& error) {
      state_.add_problem(error.what());
    }
    unlinkat(hosts_versions_.get(), diversion.name.c_str(), 0);
  }
  // A link that was only moved is found by the sweep, which then drops what is held for it here.
  std::erase_if(diversions_, [](const Diversion& it) { return !it.is_gone; });
}

}  // namespace corral::workspace
