#include "workspace/guard/commit_log.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <tuple>

#include "base/error.h"
#include "base/files.h"
#include "base/git_names.h"
#include "base/path.h"
#include "base/text.h"
#include "host/find_locations.h"
#include "workspace/guard/committed.h"

namespace corral::workspace {
namespace {

constexpr std::size_t kMaxCommitLogBytes = 64 << 20;

Fd open_commit_log(const std::string& path) {
  const auto open_it = [&] {
    return Fd(open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600));
  };
  if (Fd file = open_it()) return file;
  mkdir(std::string(parent_of(path)).c_str(), 0700);
  return open_it();
}

}  // namespace

std::string path_of_commit_log(const std::string& state, const std::string& git_folder) {
  return join_path(state, "repositories/" + host::state_name(git_folder) + ".v1");
}

std::vector<LoggedCommit> parse_commit_log(std::string_view text) {
  std::vector<LoggedCommit> log;
  bool is_believed = true;
  for (const std::string_view line : split(text, '\n')) {
    const bool is_sound = std::string_view("ursx").find(line[0]) != std::string_view::npos &&
                          is_object_id(line.substr(1));
    is_believed = is_believed && is_sound;  // a damaged line may have been a run's
    if (!is_sound) continue;
    const bool is_shallow = line[0] == 's' || line[0] == 'x';
    const char runs = is_shallow ? 'x' : 'r';
    log.push_back({is_believed ? line[0] : runs, std::string(line.substr(1))});
  }
  return log;
}

std::set<std::string> users_commits(const std::vector<LoggedCommit>& log,
                                    const std::map<std::string, std::string>& commits,
                                    const CommitParents& parents) {
  std::set<std::string> claimed;
  std::set<std::string> users;
  for (const LoggedCommit& line : log) {
    const auto commit = commits.find(line.id);
    if (commit == commits.end() || (line.source != 'u' && line.source != 'r')) continue;
    for (std::vector<std::string> waiting = {commit->second}; !waiting.empty();) {
      const auto next = parents.find(waiting.back());
      waiting.pop_back();
      if (next == parents.end() || !claimed.insert(next->first).second) continue;
      if (line.source == 'u') users.insert(next->first);
      waiting.insert(waiting.end(), next->second.begin(), next->second.end());
    }
  }
  // A commit whose parents a run has hidden would seem to bring in all its files.
  for (const LoggedCommit& line : log) {
    if (line.source == 'x') users.erase(line.id);
  }
  return users;
}

CommitLog::CommitLog(const std::string& state, std::string git_folder)
    : state_(state),
      git_folder_(std::move(git_folder)),
      path_(path_of_commit_log(state, git_folder_)),
      file_(open_commit_log(path_)) {}

std::vector<LoggedCommit> CommitLog::read() const {
  return parse_commit_log(read_file(path_, kMaxCommitLogBytes).value_or(""));
}

// Gives the ids of refs that were new.
std::vector<std::string> CommitLog::append(const git::Tips& tips, bool are_users) {
  const std::vector<LoggedCommit> log = read();
  std::set<std::pair<bool, std::string_view>> logged;
  for (const LoggedCommit& line : log)
    logged.emplace(line.source == 's' || line.source == 'x', line.id);
  std::string text;
  std::vector<std::string> added;
  const auto add = [&](char source, const std::set<std::string>& ids) {
    const bool is_shallow = source == 's' || source == 'x';
    for (const std::string& id : ids) {
      if (!logged.emplace(is_shallow, id).second) continue;
      text += fmt::format("{}{}\n", source, id);
      if (!is_shallow) added.push_back(id);
    }
  };
  add(are_users ? 's' : 'x', tips.shallow);
  add('r', tips.unjudged);
  add(are_users ? 'u' : 'r', tips.ids);
  // What cannot be noted, as on a full disk, must not pass for the user's at the next launch.
  if (!write_all(file_.get(), text) && !are_users) std::ignore = ftruncate(file_.get(), 1);
  return added;
}

void CommitLog::note_start(const IsShared& is_shared) {
  git::Tips tips = git::read_tips(git_folder_);
  for (const LoggedCommit& line : read())
    (line.source == 's' ? tips.shallow : tips.ids).erase(line.id);
  const bool has_news = !tips.ids.empty() || !tips.shallow.empty() || !tips.unjudged.empty();
  if (has_news && tips.is_whole && !is_shared(git_folder_)) append(tips, true);
}

void CommitLog::note_end(const host::Locations& locations) {
  const std::vector<LoggedCommit> before = read();
  const git::Tips tips = git::read_tips(git_folder_);
  const std::vector<std::string> added = append(tips, false);
  if (!tips.is_whole) write_all(file_.get(), "!\n");
  if (!added.empty() && !before.empty()) {
    append({.ids = list_new_commits(locations, git_folder_, added, before)}, false);
  }
  // The next run looks for it under the repository's new name.
  const std::string path = path_of_commit_log(state_, git_folder_);
  if (path != path_ && rename(path_.c_str(), path.c_str()) == 0) path_ = path;
}

}  // namespace corral::workspace
