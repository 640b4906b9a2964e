// Reading and writing the two sides. copy_changes.cpp decides what the command's changes come to,
// and host_changes.cpp what the host's do.

#include "workspace/guard/copy_pair.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "base/error.h"
#include "base/path.h"
#include "git/credentials.h"
#include "git/layout.h"
#include "host/guard_list.h"
#include "workspace/file_system.h"
#include "workspace/guard/platform.h"

namespace corral::workspace {
namespace {

constexpr std::size_t kMaxCopyDepth = 64;
constexpr std::chrono::seconds kTimeToFollowOriginal{2};

bool is_folder_body(const std::optional<FileBody>& body) {
  return body && S_ISDIR(body->mode);
}

void remove_entry(const FilePlace& place) {
  const auto status = place.status();
  if (!status && is_failure_to_look(errno)) throw_errno("remove", place.path);
  if (!status) return;
  check(
      unlinkat(place.folder.get(), place.name.c_str(), S_ISDIR(status->st_mode) ? AT_REMOVEDIR : 0),
      "remove", place.path);
}

// A copy is written where it is, so that a mount of it shows the change.
void write_copy(const FilePlace& place, const FileBody& body, std::optional<FileMoment> modified) {
  if (const auto status = place.status(); status && (status->st_mode & S_IWUSR) == 0) {
    std::ignore = fchmodat(place.folder.get(), place.name.c_str(), 0600, AT_SYMLINK_NOFOLLOW);
  }
  const Fd file = open_no_links(place.folder.get(), place.name,
                                O_WRONLY | O_CREAT | O_NONBLOCK | O_NOCTTY, 0600);
  if (!file || ftruncate(file.get(), static_cast<off_t>(body.bytes.size())) < 0 ||
      !write_all(file.get(), body.bytes) || fchmod(file.get(), body.mode & 0777) < 0) {
    throw_errno("copy", place.path);
  }
  if (!modified) return;
  constexpr FileMoment kSecond = 1'000'000'000;
  const timespec time{static_cast<time_t>(*modified / kSecond),
                      static_cast<long>(*modified % kSecond)};
  futimens(file.get(), std::array{time, time}.data());
}

// True if a regular file is still to be written there.
bool prepare_entry(const FilePlace& place, const std::optional<FileBody>& body) {
  const auto status = place.status();
  if (!status && is_failure_to_look(errno)) throw_errno("write", place.path);
  const bool stays =
      status && body && !S_ISLNK(body->mode) && (status->st_mode & S_IFMT) == (body->mode & S_IFMT);
  if (!stays) remove_entry(place);
  if (!body || S_ISREG(body->mode)) return body.has_value();
  const int folder = place.folder.get();
  if (S_ISLNK(body->mode)) {
    check(symlinkat(body->bytes.c_str(), folder, place.name.c_str()), "create", place.path);
    return false;
  }
  if (!stays) check(mkdirat(folder, place.name.c_str(), 0700), "create", place.path);
  std::ignore =
      fchmodat(folder, place.name.c_str(), (body->mode & 0777) | S_IRWXU, AT_SYMLINK_NOFOLLOW);
  return false;
}

}  // namespace

CopyPair::CopyPair(GuardState& state, Setup setup)
    : state_(state),
      setup_(std::move(setup)),
      is_in_git_folder_(setup_.kind != Kind::Files ||
                        setup_.path.find("/.git/") != std::string::npos ||
                        git::is_git_folder(std::string(parent_of(setup_.path)))),
      has_told_(setup_.reason.empty()) {}

std::string CopyPair::path_of(const std::string& name) const {
  return name.empty() ? setup_.path : setup_.path + "/" + name;
}

FileBody CopyPair::as_shown(FileBody body) const {
  if (setup_.hides_credentials) body.bytes = git::without_credentials(body.bytes);
  return body;
}

bool CopyPair::list_into(const Side& side, const std::string& name, bool is_copy,
                         Listing& all) const {
  const Fd folder = open_no_links(side.folder.get(), side.below(name), O_RDONLY | O_DIRECTORY);
  if (!folder) return false;
  state_.watch(folder.get(), setup_.copy.name);
  const auto entries = read_folder(folder);
  if (!entries) return false;
  if (all.size() + entries->size() > kMaxFiles ||
      static_cast<std::size_t>(std::ranges::count(name, '/')) > kMaxCopyDepth) {
    errno = EFBIG;
    return false;
  }
  return std::ranges::all_of(*entries, [&](const FolderEntry& entry) {
    const std::string inner = join_path(name, entry.name);
    struct stat status {};
    if (state_.scope.is_denied(path_of(inner))) return true;
    // Were it left out, it would seem to have been removed.
    if (fstatat(folder.get(), entry.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0)
      return !is_failure_to_look(errno);
    // An agent installs its plugins' packages there, and will do so on the host too.
    if (is_copy && host::is_dependency_folder(entry.name) && !entries_.contains(inner)) return true;
    all.emplace(inner, status);
    return !S_ISDIR(status.st_mode) || list_into(side, inner, is_copy, all);
  });
}

std::optional<CopyPair::Listing> CopyPair::list(const Side& side, bool is_copy) const {
  state_.watch(side.folder.get(), setup_.copy.name);
  Listing all;
  struct stat top {};
  if (fstatat(side.folder.get(), side.name.c_str(), &top, AT_SYMLINK_NOFOLLOW) < 0) {
    return errno == ENOENT && !is_copy && !setup_.is_mounted ? std::optional(all) : std::nullopt;
  }
  all.emplace("", top);
  if (S_ISDIR(top.st_mode) && !list_into(side, "", is_copy, all)) return std::nullopt;
  std::size_t bytes = 0;
  for (const auto& [name, status] : all) bytes += S_ISREG(status.st_mode) ? status.st_size : 0;
  // Of a file that was taken off the host there can be many, so less is kept in memory.
  const bool fits = bytes <= (setup_.reason.empty() ? kMaxBytes : git::kMaxGitFileBytes);
  errno = EFBIG;
  return fits ? std::optional(std::move(all)) : std::nullopt;
}

// True if it has changed.
bool CopyPair::refresh(const Side& side, const std::string& name, const Listing& all,
                       Version& version) {
  const auto found = all.find(name);
  Version now;
  if (found != all.end()) {
    const struct stat& status = found->second;
    now.stamp = FileStamp::of(status);
    if (version.is_settled && now.stamp == version.stamp) return false;
    now.is_settled = latest_moment_of(now.stamp.changed) < current_moment();
    now.body = S_ISDIR(status.st_mode)
                   ? FileBody{"", static_cast<mode_t>((status.st_mode & (S_IFMT | 0777)) | S_IRWXU)}
                   : FilePlace(side.folder.get(), side.below(name)).read(kMaxBytes);
    // Another run's guard keeps readers out while it writes.
    if (!now.body && (is_failure_to_look(errno) || errno == EAGAIN)) {
      version.error = errno;
      version.is_settled = false;
      return false;
    }
    if (now.body) now.body->mode &= S_IFMT | 0777;
    now.is_odd = !now.body;
  }
  const bool has_changed = now.body != version.body || now.is_odd != version.is_odd;
  version = std::move(now);
  return has_changed;
}

bool CopyPair::fill() {
  const std::optional<Listing> all = list(setup_.host, false);
  if (!all && is_failure_to_look(errno)) throw_errno("copy", setup_.path);
  if (!all) return false;
  for (const auto& [name, status] : *all) {
    Entry& entry = entries_[name];
    refresh(setup_.host, name, *all, entry.host);
    if (entry.host.error != 0) throw SystemError("copy " + path_of(name), entry.host.error);
    if (entry.host.is_odd) return false;
    put_in_copy(name, entry, as_shown(*entry.host.body));
  }
  return true;
}

void CopyPair::adopt(Fd original, FileBody copied) {
  copied_ = std::move(copied);
  original_ = std::move(original);
  if (const auto all = list(setup_.host, false)) refresh(setup_.host, "", *all, entries_[""].host);
}

void CopyPair::follow_original() {
  if (!original_) return;
  const bool is_late = std::chrono::steady_clock::now() > began_ + kTimeToFollowOriginal;
  const bool is_done = is_late && keep_others_out(original_.get());
  struct stat status {};
  if (fstat(original_.get(), &status) == 0 && lseek(original_.get(), 0, SEEK_SET) == 0 &&
      (!is_late || is_done || FileStamp::of(status) != original_stamp_)) {
    original_stamp_ = FileStamp::of(status);
    const auto bytes = read_all(original_.get(), kMaxBytes);
    if (bytes && FileBody{*bytes, status.st_mode} != copied_) {
      copied_ = {*bytes, status.st_mode};
      write_copy(FilePlace(setup_.copy.folder.get(), setup_.copy.name), copied_,
                 modified_time(status));
    }
  }
  if (is_done) original_.reset();
}

void CopyPair::put_in_copy(const std::string& name, Entry& entry,
                           const std::optional<FileBody>& body) {
  const FilePlace place(setup_.copy.folder.get(), setup_.copy.below(name));
  if (prepare_entry(place, body)) {
    const auto original = FilePlace(setup_.host.folder.get(), setup_.host.below(name)).status();
    const bool is_same = original && body == entry.host.body;
    write_copy(place, *body, is_same ? std::optional(modified_time(*original)) : std::nullopt);
    if (const auto copy = place.status(); copy && is_same)
      state_.folder.note_original(*copy, *original);
  }
  entry.copy = {body};
}

void CopyPair::put_on_host(const std::string& name, Entry& entry,
                           const std::optional<FileBody>& body) {
  FilePlace place(setup_.host.folder.get(), setup_.host.below(name));
  place.path = path_of(name);
  if (name.empty() && setup_.is_mounted && !is_folder_body(body)) {
    place.overwrite(body.value());
  } else if (body && !is_folder_body(body)) {
    if (is_folder_body(entry.host.body)) remove_entry(place);
    place.write(*body);
  } else {
    prepare_entry(place, body);
    struct stat around {};
    if (body && geteuid() == 0 && fstat(place.folder.get(), &around) == 0 && !entry.host.body) {
      std::ignore = fchownat(place.folder.get(), place.name.c_str(), around.st_uid, around.st_gid,
                             AT_SYMLINK_NOFOLLOW);
    }
  }
  entry.host = {body};
  state_.idle.note_own_change();
}

// A step that fails is tried again, unless this is the last time.
void CopyPair::attempt(bool is_last, const std::function<void()>& step) {
  try {
    step();
  } catch (const Error& error) {
    if (is_last) state_.add_problem(error.what());
  }
}

// The stamp is empty after the guard's own write.
void CopyPair::pass_on_event(const std::string& name, const Version& copy, const FileStamp& earlier,
                             bool has_changed) const {
  const bool is_touched = earlier != FileStamp() && earlier != copy.stamp;
  if (name.empty() && (has_changed || is_touched) && !is_folder_body(copy.body))
    tell_folders_watchers(setup_.path);
}

CopyPair::HostChanges CopyPair::refresh_entries(const Listing& host, const Listing& copy,
                                                bool is_last) {
  for (const Listing* all : {&host, &copy}) {
    for (const auto& [name, status] : *all) entries_.try_emplace(name);
  }
  HostChanges changed_by_host;
  for (auto& [name, entry] : entries_) {
    Version host_was = entry.host;
    const std::string copy_was =
        setup_.kind == Kind::Reflog ? entry.copy.body.value_or(FileBody()).bytes : "";
    const FileStamp copys_stamp = entry.copy.stamp;
    const bool host_changed = refresh(setup_.host, name, host, entry.host);
    const bool copy_changed = refresh(setup_.copy, name, copy, entry.copy);
    if (const int error = std::max(entry.host.error, entry.copy.error); error != 0 && is_last)
      state_.add_problem(
          SystemError("keep the run's last changes to " + path_of(name), error).what());
    if (copy_changed) {
      entry.copy_changed = current_moment();
      entry.is_discarded = false;  // this is another version
    }
    if (host_changed) entry.taken_away.reset();
    take_back_if_discarded(name, entry, host_was.body);
    if (setup_.kind != Kind::Reflog) {
      pass_on_event(name, entry.copy, copys_stamp, copy_changed);
      entry.is_undecided =
          entry.is_undecided || copy_changed || host_changed || (is_last && entry.copy.is_odd);
      if (host_changed && !entry.host.is_odd)
        changed_by_host.emplace(name, std::move(host_was.body));
    } else if (host_changed || copy_changed) {
      attempt(is_last, [&, &it = entry] {
        sync_reflog(it, host_was.body.value_or(FileBody()).bytes, copy_was);
      });
    }
  }
  return changed_by_host;
}

void CopyPair::sync(bool is_last) {
  awaits_writer_ = false;
  attempt(is_last, [&] { follow_original(); });
  const std::optional<Listing> host = list(setup_.host, false);
  const std::optional<Listing> copy = host ? list(setup_.copy, true) : std::nullopt;
  if (!host || !copy) {
    const int code = errno;
    if (is_last && !setup_.is_mounted) {
      discard_held();  // the sweep moves the whole file instead
    } else if (is_last) {
      state_.add_problem(SystemError("keep the run's last changes to " + setup_.path, code).what());
    }
    return;
  }
  HostChanges changed_by_host = refresh_entries(*host, *copy, is_last);
  const auto settle = [&](const std::string& name, Entry& entry) {
    const auto was = changed_by_host.extract(name);
    if (was) attempt(is_last, [&] { take_hosts_change(name, entry, was.mapped()); });
    if (entry.is_undecided) attempt(is_last, [&] { decide(name, entry, is_last); });
  };
  // What is in a folder goes before it, and comes after it.
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    const Version& leading =
        changed_by_host.contains(entry->first) ? entry->second.host : entry->second.copy;
    if (!leading.body) settle(entry->first, entry->second);
  }
  for (auto& [name, entry] : entries_) settle(name, entry);
  std::erase_if(entries_, [](const auto& it) {
    return !it.second.host.body && !it.second.copy.body && !it.second.is_open() &&
           !it.second.copy.is_odd && !it.second.taken_away;
  });
  state_.folder.flush_originals();
  repeat_event_if_due();
  tell_if_due();
}

bool CopyPair::replace_hosts_file(const std::function<bool()>& replace) {
  std::vector<Fd> leases;
  const auto keep_still = [&](const Side& side, const Version& seen) {
    Fd file = open_no_links(side.folder.get(), side.name, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (!file) return !is_failure_to_look(errno);
    if (!keep_others_out(leases.emplace_back(std::move(file)).get())) return false;
    std::optional<FileBody> now = FilePlace(side.folder.get(), side.name).read(kMaxBytes);
    if (now) now->mode &= S_IFMT | 0777;  // as refresh() has it
    return now == seen.body;
  };
  // From another file system only the copy's content can take the place, and not its writers.
  const auto copy = FilePlace(setup_.copy.folder.get(), setup_.copy.name).status();
  struct stat project {};
  const bool can_move = copy && stat(std::string(parent_of(setup_.path)).c_str(), &project) == 0 &&
                        copy->st_dev == project.st_dev;
  const Entry& entry = entries_[""];
  struct stat original {};
  const bool is_followed =
      !original_ || (keep_others_out(original_.get()) && fstat(original_.get(), &original) == 0 &&
                     FileStamp::of(original) == original_stamp_);
  awaits_writer_ = !is_followed || !keep_still(setup_.host, entry.host) ||
                   !(can_move || keep_still(setup_.copy, entry.copy));
  return !awaits_writer_ && replace();
}

void CopyPair::move_to(std::string path) {
  discard_held();
  setup_.path = std::move(path);
}

bool CopyPair::note_discards() {
  for (auto& [name, entry] : entries_) {
    entry.is_discarded = entry.held && is_settled_by_user(*entry.held);
  }
  const auto top = entries_.find("");
  if (top == entries_.end() || !top->second.is_discarded) return false;
  // What the command has written since is another version.
  const auto now = FilePlace(setup_.copy.folder.get(), setup_.copy.name).read(kMaxBytes);
  return now && now->bytes == top->second.copy.body.value_or(FileBody()).bytes;
}

void CopyPair::discard_held() {
  for (auto& [name, entry] : entries_) {
    release_held(entry);
    entry.is_undecided = setup_.kind != Kind::Reflog;
  }
}

bool CopyPair::holds() const {
  return std::ranges::any_of(entries_, [](const auto& it) { return it.second.held.has_value(); });
}

bool CopyPair::differs() const {
  return std::ranges::any_of(entries_,
                             [](const auto& it) { return it.second.held || it.second.is_open(); });
}

bool CopyPair::needs_another_look() const {
  return original_ || second_event_ || awaits_writer_ || (!has_told_ && differs()) ||
         std::ranges::any_of(entries_, [](const auto& it) { return it.second.is_open(); });
}

void copy_for_sandbox(const FilePlace& file, const FileBody& body, const CopyPair::Side& copy,
                      GuardFolder& folder) {
  const FilePlace place(copy.folder.get(), copy.name);
  const auto original = file.status();
  if (!original) throw_errno("copy", file.path);
  // A second name changes its time, and git must never see that without the note.
  folder.note_original(*original, *original);
  folder.flush_originals();
  const bool is_shared =
      S_ISREG(original->st_mode) && original->st_uid == geteuid() && original->st_nlink == 1 &&
      linkat(file.folder.get(), file.name.c_str(), place.folder.get(), place.name.c_str(), 0) == 0;
  if (!is_shared && prepare_entry(place, body)) write_copy(place, body, modified_time(*original));
  if (const auto status = place.status()) folder.note_original(*status, *original);
  folder.flush_originals();
}

Fd open_unless_copied(const FilePlace& taken, const CopyPair::Side& copy) {
  const auto status = taken.status();
  const auto copied = FilePlace(copy.folder.get(), copy.name).status();
  if (!status || !copied || !S_ISREG(status->st_mode) ||
      (status->st_dev == copied->st_dev && status->st_ino == copied->st_ino)) {
    return {};
  }
  return open_no_links(taken.folder.get(), taken.name, O_RDONLY | O_NONBLOCK | O_NOCTTY);
}

}  // namespace corral::workspace
