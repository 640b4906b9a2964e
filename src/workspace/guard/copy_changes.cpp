// What the command's changes to a private copy come to.

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/path.h"
#include "git/config_merge.h"
#include "git/layout.h"
#include "git/vetting.h"
#include "host/guard_list.h"
#include "workspace/guard/copy_pair.h"
#include "workspace/guard/harmless.h"

namespace corral::workspace {
namespace {

// A file is empty, or gone, for a moment each time that it is written.
constexpr FileMoment kTimeToStayEmpty = 500'000'000;
// A test's own repository has come and gone by then.
constexpr std::chrono::milliseconds kTimeBeforeTelling{250};

std::string describe_edit(const std::optional<FileBody>& before, const FileBody& after,
                          bool is_hook) {
  const char* what = is_hook ? "git hook" : "file";
  return fmt::format("{} {}", before ? "changed" : "new", S_ISLNK(after.mode) ? "link" : what);
}

bool is_file_or_link(const std::optional<FileBody>& body) {
  return body && !S_ISDIR(body->mode);
}

}  // namespace

void CopyPair::release_held(Entry& entry) {
  if (entry.held) state_.holder.discard(*entry.held);
  entry.held.reset();
}

void CopyPair::hold(const std::string& name, Entry& entry, Suspect suspect, const FileBody& body) {
  suspect.path = path_of(name);
  if (entry.host.body && !S_ISDIR(entry.host.body->mode)) suspect.replacement = entry.host.body;
  if (entry.held && entry.held->reason == suspect.reason && read_held(*entry.held) == body &&
      entry.held->left ==
          (suspect.replacement ? std::optional(suspect.replacement->bytes) : std::nullopt)) {
    return;
  }
  HeldFile held = state_.holder.hold_copy(suspect, body);
  release_held(entry);
  entry.held = std::move(held);
}

void CopyPair::decide_config(Entry& entry) {
  const FileBody& copy = *entry.copy.body;
  const std::string host = entry.host.body ? entry.host.body->bytes : "";
  const std::string shown = as_shown({host}).bytes;
  if (!S_ISREG(copy.mode) || copy.bytes.size() > git::kMaxGitFileBytes ||
      !git::parse_git_config_strictly(copy.bytes)) {
    return hold("", entry, {.reason = "git config that corral cannot read"}, copy);
  }
  const git::MergedConfig merged = git::merge_git_config(host, shown, copy.bytes, may_reach_host);
  if (merged.text != host) {
    const FileBody body{merged.text, entry.host.body.value_or(copy).mode};
    put_on_host("", entry, body);
    if (setup_.is_mounted && vouches_) {
      state_.approvals.accept(
          setup_.path,
          KnownFile{.stamp = {.changed = current_moment()}, .body = body, .is_git_config = true});
    }
    const std::vector<git::GitSetting> before = git::parse_git_config(shown);
    std::vector<git::GitSetting>& saved = state_.saved_settings[setup_.path];
    const std::vector<git::GitSetting> now = git::parse_git_config(as_shown(body).bytes);
    std::erase_if(saved,
                  [&](const git::GitSetting& it) { return std::ranges::count(now, it) == 0; });
    for (const git::GitSetting& setting : now) {
      if (setup_.is_mounted && std::ranges::count(before, setting) == 0) saved.push_back(setting);
    }
  }
  if (merged.refused_additions.empty() && merged.refused_removals.empty())
    return release_held(entry);
  Suspect suspect;
  for (const git::GitSetting& setting : merged.refused_additions)
    suspect.settings += git::format_git_setting(setting);
  suspect.reason = merged.refused_additions.empty()
                       ? "unsets " + git::name_settings(merged.refused_removals)
                       : "sets " + git::name_settings(merged.refused_additions);
  const auto every = [](const git::GitSetting&) { return true; };
  const std::string whole =
      git::merge_git_config(merged.text, as_shown({merged.text}).bytes, copy.bytes, every).text;
  hold("", entry, std::move(suspect), {whole, entry.host.body.value_or(copy).mode});
}

void CopyPair::decide(const std::string& name, Entry& entry, bool is_last) {
  const std::optional<FileBody> copy = entry.copy.body;
  const std::optional<FileBody> host = entry.host.body;
  const std::string path = path_of(name);
  if (entry.host.error != 0 || entry.copy.error != 0) return;  // one of the two is out of date
  if (entry.copy.is_odd || entry.host.is_odd) {
    if (is_last && entry.copy.is_odd)
      throw Error("the run's version of " + path +
                  " is not kept: it is too large, or no regular file");
    entry.is_undecided = is_last;
    return;
  }
  if (copy == (host ? std::optional(as_shown(*host)) : std::nullopt) || (!copy && name.empty())) {
    release_held(entry);
  } else if (setup_.kind == Kind::GitConfig) {
    decide_config(entry);
  } else {
    const bool is_emptied = copy && S_ISREG(copy->mode) && copy->bytes.empty();
    if ((is_emptied || !copy) && !is_last &&
        current_moment() < entry.copy_changed + kTimeToStayEmpty)
      return;
    if (!decide_file(name, entry, is_emptied, is_last)) return;
  }
  entry.is_undecided = false;
}

// Taking a file away gives no power. But a hook may be a check of the user's, and is in no commit.
Approvals::Answer CopyPair::judge_file(const std::string& name, const Entry& entry,
                                       bool takes_away) {
  if (name.ends_with(git::kInertHookSuffix)) return Approvals::Answer::Yes;
  const std::string path = path_of(name);
  if (takes_away) {
    const bool may_go = !is_file_or_link(entry.host.body) ||
                        !(is_in_git_folder_ || host::is_policy_name(name_of(path)));
    return may_go ? Approvals::Answer::Yes : Approvals::Answer::No;
  }
  // Under a cover that came late, the command may have written the host's side too.
  const KnownFile* known = state_.known.at(path);
  const std::optional<FileBody> users = known != nullptr ? known->body : std::nullopt;
  return state_.approvals.judge(path, vouches_ ? entry.host.body : users, entry.copy.body.value());
}

// False if git has yet to say whether the user's commits have it.
bool CopyPair::decide_file(const std::string& name, Entry& entry, bool is_emptied, bool is_last) {
  const std::optional<FileBody> copy = entry.copy.body;
  const std::optional<FileBody> host = entry.host.body;
  const std::string path = path_of(name);
  const bool takes_away = !is_file_or_link(copy) || is_emptied;
  Approvals::Answer answer = judge_file(name, entry, takes_away);
  if (answer == Approvals::Answer::Yes) {
    if (is_file_or_link(copy)) {
      entry.is_from_run = entry.is_from_run || (!host && !entry.taken_away);
      state_.approvals.accept(path,
                              KnownFile{.stamp = {.changed = current_moment()}, .body = copy});
    } else if (is_file_or_link(host) && !name.ends_with(git::kInertHookSuffix)) {
      state_.approvals.accept(path, std::nullopt);
      if (!entry.is_from_run) state_.removed.push_back(path);
    }
    put_on_host(name, entry, copy);
    entry.taken_away = takes_away && is_file_or_link(host) ? host : std::nullopt;
    release_held(entry);
  } else if (!copy || !is_file_or_link(copy)) {
    hold(name, entry, {.reason = "removed by the run", .is_removal = true}, {"", S_IFREG | 0600});
  } else {
    if (entry.taken_away) put_on_host(name, entry, std::exchange(entry.taken_away, {}));
    if (answer == Approvals::Answer::No && !bring_back_nearest(name, entry, is_last))
      answer = Approvals::Answer::NotYet;
    hold(name, entry,
         {.reason = setup_.reason.empty() ? describe_edit(entry.host.body, *copy, is_in_git_folder_)
                                          : setup_.reason},
         *copy);
  }
  return answer != Approvals::Answer::NotYet;
}

bool CopyPair::bring_back_nearest(const std::string& name, Entry& entry, bool is_last) {
  std::optional<FileBody> nearest = entry.host.body;
  if (!state_.approvals.bring_back_nearest(path_of(name), nearest, entry.copy.body.value(),
                                           is_last))
    return false;
  if (nearest != entry.host.body) put_on_host(name, entry, nearest);
  return true;
}

void CopyPair::tell_if_due() {
  const auto top = entries_.find("");
  if (has_told_ || top == entries_.end() || !top->second.held || top->second.is_undecided ||
      std::chrono::steady_clock::now() < began_ + kTimeBeforeTelling) {
    return;
  }
  has_told_ = true;
  // It may be the user's, and missing from the stash or commit that they make next.
  state_.newly_held.push_back(state_.holder.keep_as_taken(*top->second.held));
}

}  // namespace corral::workspace
