#include "workspace/guard/history.h"

#include <algorithm>

#include "base/path.h"
#include "base/threads.h"
#include "git/repository.h"

namespace corral::workspace {
namespace {

constexpr std::size_t kMaxPathsInAQuery = 2000;
constexpr std::size_t kMaxPathsAsked = 20'000;
constexpr std::size_t kMaxHostMoves = 256;

}  // namespace

CommitLog* History::add_log(const std::string& git_folder) {
  const auto known = std::ranges::find(logs_, git_folder, &CommitLog::git_folder);
  if (known != logs_.end()) return &*known;
  if (git_folder.empty() || logs_.size() == kMaxRepositories) return nullptr;
  return &logs_.emplace_back(locations_.state, git_folder);
}

void History::open_logs() {
  for (const std::string& root : scope_.roots()) {
    if (!tops_.contains(root)) tops_[root] = add_log(git::find_repository(root).common_folder);
  }
}

void History::note_start(const std::set<std::string>& git_folders, const IsShared& is_shared) {
  const auto started = static_cast<std::ptrdiff_t>(logs_.size());
  open_logs();
  for (const std::string& root : scope_.roots()) checkouts_.note_start(root);
  for (const std::string& folder : git_folders) add_log(folder);
  for (auto log = std::next(logs_.begin(), started); log != logs_.end(); ++log)
    log->note_start(is_shared);
}

void History::note_end(const std::set<std::string>& git_folders) {
  for (const std::string& folder : git_folders) {
    if (std::ranges::count(logs_, folder, &CommitLog::git_folder) == 0) {
      CommitLog(locations_.state, folder).note_end(locations_);
    }
  }
  for (CommitLog& log : logs_) log.note_end(locations_);
}

void History::note_host_moves(const std::vector<git::RefMove>& moves) {
  moves_seen_ += moves.size();
  for (const git::RefMove& move : moves) {
    if (move.from == move.to) continue;
    host_moves_.push_back(move);
    for (const auto& [key, versions] : versions_) outdated_.insert(key);
    outdated_.insert(asked_.begin(), asked_.end());
  }
}

void History::move(const FolderMove& move) {
  checkouts_.move(move);
  for (CommitLog& log : logs_) {
    std::string folder = log.git_folder();
    move.apply(folder);
    log.move_to(std::move(folder));
  }
  for (const auto& [root, log] : std::exchange(tops_, {})) {
    std::string path = root;
    move.apply(path);
    tops_[path] = log;
  }
}

const CommitLog* History::log_of(const std::string& work_tree) const {
  const git::Repository repository = git::find_repository(work_tree);
  const auto found = std::ranges::find(logs_, repository.common_folder, &CommitLog::git_folder);
  return found == logs_.end() ? nullptr : &*found;
}

// A work tree below the top may be a clone or a worktree of the top's repository. But the top's own
// files are what the user's tools obey, so no other repository speaks for them.
std::vector<History::Key> History::keys_of(const std::string& path) const {
  std::string tree;
  for (std::string folder(parent_of(path)); folder != "/"; folder = parent_of(folder)) {
    if (name_of(folder) == ".git") return {};
    const auto top = tops_.find(folder);
    if (tree.empty() && (top != tops_.end() || has_entry(join_path(folder, ".git")))) tree = folder;
    if (top == tops_.end()) continue;
    const std::string relative(relative_to(path, tree));
    std::vector<Key> keys;
    if (top->second != nullptr) keys.emplace_back(top->second, relative);
    const CommitLog* own = tree == folder ? nullptr : log_of(tree);
    if (own != nullptr && own != top->second) keys.emplace_back(own, relative);
    return keys;
  }
  return {};
}

std::optional<std::vector<FileBody>> History::versions_of(const std::string& path) {
  std::vector<FileBody> all;
  bool is_whole = true;
  for (const Key& key : keys_of(path)) {
    const auto found = versions_.find(key);
    if (found != versions_.end() && !outdated_.contains(key)) {
      all.insert(all.end(), found->second.begin(), found->second.end());
    } else if (found != versions_.end() || versions_.size() < kMaxPathsAsked) {
      if (std::ranges::count(asked_, key) == 0) wanted_.insert(key);
      is_whole = false;
    }
  }
  return is_whole ? std::optional(std::move(all)) : std::nullopt;
}

void History::ask() {
  const CommitLog* log = wanted_.begin()->first;
  VersionQuery query{log->git_folder(), log->read()};
  const std::size_t moves = std::min(host_moves_.size(), kMaxHostMoves);
  query.host_moves.assign(host_moves_.end() - static_cast<std::ptrdiff_t>(moves),
                          host_moves_.end());
  moves_in_query_ = moves_seen_;
  while (!wanted_.empty() && wanted_.begin()->first == log && asked_.size() < kMaxPathsInAQuery) {
    asked_.push_back(wanted_.extract(wanted_.begin()).value());
    outdated_.erase(asked_.back());
    versions_.erase(asked_.back());
    query.paths.insert(asked_.back().second);
  }
  answer_ = new_task([locations = locations_, query = std::move(query)] {
    return read_users_versions(locations, query);
  });
}

bool History::tend() {
  const bool has_answer =
      answer_.valid() && answer_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  if (has_answer) {
    VersionsByPath found = answer_.get();
    for (const Key& key : std::exchange(asked_, {})) versions_[key] = std::move(found[key.second]);
    moves_asked_ = moves_in_query_;
  }
  if (!answer_.valid() && !wanted_.empty()) ask();
  return has_answer;
}

void History::wait() {
  for (tend(); answer_.valid(); tend()) answer_.wait();
}

}  // namespace corral::workspace
