// How the host's changes reach a private copy.

#include <unistd.h>

#include <tuple>
#include <utility>

#include "base/error.h"
#include "git/config_merge.h"
#include "workspace/file_system.h"
#include "workspace/git/text_merge.h"
#include "workspace/guard/copy_pair.h"

namespace corral::workspace {
namespace {

constexpr int kMostMerges = 3;

void append_to(const FilePlace& place, std::string_view text) {
  if (text.empty()) return;
  if (!place.folder) throw SystemError("write " + place.path, place.open_error);
  const Fd file = open_no_links(place.folder.get(), place.name, O_WRONLY | O_APPEND | O_NONBLOCK);
  if (!file || !write_all(file.get(), text)) throw_errno("write", place.path);
}

}  // namespace

// Outside, the host's edit would have been made to the command's version.
std::optional<FileBody> CopyPair::merge_edits(const std::optional<FileBody>& base,
                                              const std::optional<FileBody>& hosts,
                                              const FileBody& commands) const try {
  const auto is_file = [](const std::optional<FileBody>& it) { return it && S_ISREG(it->mode); };
  if (!is_file(base) || !is_file(hosts) || !S_ISREG(commands.mode)) return std::nullopt;
  ScratchGit git(state_.locations, "");
  std::optional<std::string> text = merge_texts(git, base->bytes, hosts->bytes, commands.bytes);
  if (!text) return std::nullopt;
  return FileBody{std::move(*text), hosts->mode == base->mode ? commands.mode : hosts->mode};
} catch (const Error&) {
  return std::nullopt;
}

// git takes long enough for the command to write again.
std::optional<FileBody> CopyPair::merge_latest(const std::string& name, Entry& entry,
                                               const std::optional<FileBody>& base,
                                               const std::optional<FileBody>& hosts) {
  const FilePlace place(setup_.copy.folder.get(), setup_.copy.below(name));
  for (int tries = 0; tries < kMostMerges; ++tries) {
    std::optional<FileBody> both = merge_edits(base, hosts, entry.copy.body.value());
    std::optional<FileBody> latest = place.read(kMaxBytes);
    if (!latest || latest == entry.copy.body) return both;
    entry.copy = {std::move(latest)};
    entry.copy_changed = current_moment();
  }
  return std::nullopt;
}

void CopyPair::take_hosts_change(const std::string& name, Entry& entry,
                                 const std::optional<FileBody>& was) {
  const std::optional<FileBody>& now = entry.host.body;
  if (vouches_ && setup_.kind == Kind::Files && was && S_ISREG(was->mode) &&
      state_.is_shared(setup_.path))
    state_.approvals.keep_approved(path_of(name), was);
  if (vouches_ && setup_.is_mounted && state_.is_open_to_others(setup_.path)) vouches_ = false;
  if (vouches_ && now && !S_ISDIR(now->mode)) {
    if (was_exposed_ && !state_.idle.contain(entry.host.stamp.changed))
      state_.exposed.try_emplace(path_of(name), was);
    state_.approvals.accept_from_host(
        path_of(name),
        {.stamp = entry.host.stamp, .body = now, .is_git_config = setup_.kind == Kind::GitConfig});
  }
  if (vouches_ && !now) state_.known.forget(path_of(name));
  std::optional<FileBody> shown = now ? std::optional(as_shown(*now)) : std::nullopt;
  if (setup_.kind == Kind::GitConfig && shown && was && entry.copy.body) {
    const auto every = [](const git::GitSetting&) { return true; };
    shown->bytes =
        git::merge_git_config(shown->bytes, as_shown(*was).bytes, entry.copy.body->bytes, every)
            .text;
    entry.is_undecided = true;
  } else if (entry.copy.body != was && entry.copy.body != shown && entry.copy.body &&
             !S_ISDIR(entry.copy.body->mode)) {
    if (std::optional<FileBody> both = merge_latest(name, entry, was, shown)) {
      shown = std::move(both);
      entry.is_undecided = true;
    } else {
      // The later write wins, as it would outside. The command's version stays held, and cannot be
      // applied over the host's.
      release_held(entry);
      state_.holder.hold_copy({path_of(name), "a version from before the host's last change to it"},
                              *entry.copy.body);
    }
  }
  if (shown == entry.copy.body || (!shown && name.empty())) return;
  put_in_copy(name, entry, shown);
  if (name.empty()) second_event_ = std::chrono::steady_clock::now() + kTimeBetweenEvents;
}

// If the host's file has changed too, that change follows.
void CopyPair::take_back_if_discarded(const std::string& name, Entry& entry,
                                      const std::optional<FileBody>& hosts) {
  if (!std::exchange(entry.is_discarded, false)) return;
  if (entry.host.body == entry.copy.body || (!hosts && name.empty())) return;
  attempt(false, [&] {
    put_in_copy(name, entry, hosts ? std::optional(as_shown(*hosts)) : std::nullopt);
    release_held(entry);
  });
  if (name.empty()) second_event_ = std::chrono::steady_clock::now() + kTimeBetweenEvents;
}

void CopyPair::tell_copys_watchers() const {
  std::ignore = fchownat(setup_.copy.folder.get(), setup_.copy.name.c_str(), geteuid(),
                         static_cast<gid_t>(-1), AT_SYMLINK_NOFOLLOW);
}

// A watcher inside hears the host's write before the copy has it. chokidar then finds no change,
// and drops the copy's own event as a repeat.
void CopyPair::repeat_event_if_due() {
  if (!second_event_ || std::chrono::steady_clock::now() < *second_event_) return;
  second_event_.reset();
  tell_copys_watchers();
  entries_[""].copy.stamp = {};  // or that would count as the command's touch
  tell_folders_watchers(setup_.path);
}

// Only the host's own git can add a line that the guard did not copy there.
void CopyPair::sync_reflog(Entry& entry, const std::string& host_was, const std::string& copy_was) {
  if (!entry.host.body || !entry.copy.body) return;
  std::string& host = entry.host.body->bytes;
  std::string& copy = entry.copy.body->bytes;
  if (!host.starts_with(host_was)) return put_in_copy("", entry, entry.host.body);
  const std::string from_host = host.substr(host_was.size());
  if (vouches_ && !from_host.empty() && !state_.is_shared(setup_.path)) {
    state_.history.note_host_moves(git::parse_ref_moves(from_host));
  }
  const std::optional<std::string> from_copy =
      copy.starts_with(copy_was) ? std::optional(copy.substr(copy_was.size())) : std::nullopt;
  append_to(FilePlace(setup_.copy.folder.get(), setup_.copy.name), from_host);
  copy += from_host;
  if (!from_copy) return put_on_host("", entry, entry.copy.body);
  append_to(FilePlace(setup_.host.folder.get(), setup_.host.name), *from_copy);
  host += *from_copy;
}

}  // namespace corral::workspace
