#include "workspace/review/stage/originals.h"

#include <fmt/format.h>
#include <pthread.h>

#include <csignal>
#include <deque>
#include <system_error>

#include "base/files.h"
#include "host/guard_list.h"
#include "workspace/git/scratch_git.h"
#include "workspace/review/snapshot/store.h"

namespace corral::workspace {
namespace {

constexpr std::uint64_t kMaxOriginalsBytes = 256 << 20;  // for each run
constexpr std::size_t kMaxRecentVisits = 50'000;
constexpr std::size_t kMaxRecentFiles = 500;
constexpr std::size_t kMaxRecentFileBytes = 1 << 20;
constexpr std::size_t kMaxRecentBytes = 4 << 20;

std::string original_name(const std::string& path, std::uint64_t digest) {
  return fmt::format("{:016x}{:016x}", digest_of(path), digest);
}

std::string edit_name(const std::string& path, std::uint32_t run, Originals::Edit edit) {
  return fmt::format("{:016x}.{}.{}", digest_of(path), run,
                     edit == Originals::Edit::Earlier ? "earlier" : "later");
}

}  // namespace

Originals::Originals(const Review& review)
    : folder_(review.path_of(review.project(), "originals")), snapshot_(snapshot_held_by(review)) {}

std::optional<std::string> Originals::find(const std::string& name) const {
  auto own = read_file(join_path(folder_, name), kMaxInspectedBytes);
  if (own || snapshot_.empty()) return own;
  return read_file(fmt::format("{}/project/originals/{}", snapshot_, name), kMaxInspectedBytes);
}

std::optional<std::string> Originals::read(const std::string& path, const TreeEntry& entry) const {
  if (entry.digest == 0) return std::nullopt;
  auto content = find(original_name(path, entry.digest));
  return content && digest_of(*content) == entry.digest ? content : std::nullopt;
}

void Originals::keep(const std::string& path, std::string_view content) {
  store(original_name(path, digest_of(content)), content);
}

void Originals::keep_edit(const std::string& path, std::uint32_t run, Edit edit,
                          std::string_view content) {
  store(edit_name(path, run, edit), content);
}

std::optional<std::string> Originals::read_edit(const std::string& path, std::uint32_t run,
                                                Edit edit) const {
  return find(edit_name(path, run, edit));
}

void Originals::store(const std::string& name, std::string_view content) {
  const std::string stored = join_path(folder_, name);
  if (kept_bytes_ > kMaxOriginalsBytes || has_entry(stored)) return;
  try {
    store_file(stored, content);
    kept_bytes_ += content.size();
  } catch (const SystemError& error) {
    if (error.code() != ENOSPC && error.code() != EDQUOT) throw;
    kept_bytes_ = kMaxOriginalsBytes + 1;
  }
}

void Originals::keep_from(int top, const std::string& path, const TreeEntry& entry) {
  if (kept_bytes_ > kMaxOriginalsBytes ||
      has_entry(join_path(folder_, original_name(path, entry.digest)))) {
    return;
  }
  if (const auto content = content_at(top, path, kMaxInspectedBytes)) keep(path, *content);
}

RecentFileReader::RecentFileReader(Fd project, std::uint64_t launch_time, PathTest is_denied)
    : project_(std::move(project)), launch_time_(launch_time), is_denied_(std::move(is_denied)) {
  try {
    thread_ = std::thread([this] {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_BLOCK, &all, nullptr);
      read_newest();
    });
  } catch (const std::system_error&) {
    is_stopped_ = true;  // merges do with what git holds
  }
}

RecentFileReader::~RecentFileReader() {
  stop();
}

RecentFiles RecentFileReader::stop() {
  is_stopped_ = true;
  if (thread_.joinable()) thread_.join();
  return std::move(files_);
}

// Breadth first, so that past the limit it is the deepest folders that are left out.
std::multimap<std::uint64_t, std::string, std::greater<>> RecentFileReader::find_newest() const {
  std::multimap<std::uint64_t, std::string, std::greater<>> newest;
  std::size_t visits = 0;
  for (std::deque<std::string> folders = {""}; !folders.empty(); folders.pop_front()) {
    const Fd folder = open_no_links(project_.get(), folders.front(), O_RDONLY | O_DIRECTORY);
    for (const FolderEntry& found : entries_if_listed(folder.get())) {
      if (is_stopped_ || ++visits > kMaxRecentVisits) return newest;
      std::string path = join_path(folders.front(), found.name);
      if (found.kind == FolderEntry::Kind::Folder) {
        if (found.name != ".git" && !host::is_dependency_folder(found.name))
          folders.push_back(path);
        continue;
      }
      const TreeEntry entry = entry_in(folder.get(), found.name);
      if (!entry.is_file() || entry.size > kMaxRecentFileBytes) continue;
      newest.emplace(entry.modified, std::move(path));
      if (newest.size() > kMaxRecentFiles) newest.erase(std::prev(newest.end()));
    }
  }
  return newest;
}

void RecentFileReader::read_newest() {
  std::size_t total = 0;
  try {
    for (const auto& [time, path] : find_newest()) {
      if (is_stopped_ || total > kMaxRecentBytes) return;
      if (is_denied_(path)) continue;
      auto content = read_no_links(project_.get(), path, kMaxRecentFileBytes);
      const TreeEntry entry = entry_at(project_.get(), path);
      // git merges no binary, and a file that has changed since the launch is not what it was.
      if (!content || content->find('\0') != std::string::npos || entry.changed >= launch_time_)
        continue;
      total += content->size();
      files_[path] = {entry, std::move(*content)};
    }
  } catch (const Error&) {
    is_stopped_ = true;
  }
}

}  // namespace corral::workspace
