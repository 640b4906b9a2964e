#include "workspace/guard/known.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "workspace/file_system.h"
#include "workspace/guard/fields.h"

namespace corral::workspace {
namespace {

constexpr const char* kKnownName = "guarded.v1";
constexpr const char* kWalkedName = "guarded.v1.walked";  // empty: only its time counts
constexpr std::string_view kKnownFormat = "corral guarded files 1";
constexpr std::size_t kMaxKnownBytes = 256 << 20;

std::pair<std::string, std::size_t> body_key(const KnownFile& file, const FileBody& body) {
  return {file.role, std::hash<std::string>()(body.bytes)};
}

}  // namespace

KnownFiles::KnownFiles(std::string project_state, FileMoment start)
    : project_state_(std::move(project_state)), start_(start) {
  load(false);
  is_saved_ = was_stored_;
  struct stat status {};
  if (stat(join_path(project_state_, kWalkedName).c_str(), &status) == 0) {
    walked_at_ = changed_time(status);
  }
}

void KnownFiles::note_whole_walk() const {
  const std::string path = join_path(project_state_, kWalkedName);
  const Fd emptied(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
}

const KnownFile* KnownFiles::at(const std::string& path) const {
  const auto found = files_.find(path);
  return found == files_.end() ? nullptr : &found->second;
}

bool KnownFiles::has_twin(const KnownFile& file) {
  make_index();
  if (stamps_.contains({std::string(name_of(file.role)), file.stamp})) return true;
  if (!file.body) return false;
  const auto [first, last] = bodies_.equal_range(body_key(file, *file.body));
  return std::any_of(first, last, [&](const auto& it) { return it.second.acts_like(*file.body); });
}

bool KnownFiles::has_setting(const git::GitSetting& setting) {
  make_index();
  return settings_.contains(git::format_git_setting(setting));
}

std::vector<std::string> KnownFiles::changed_files(std::size_t most) const {
  std::vector<std::string> changed;
  for (const auto& [path, file] : files_) {
    struct stat status {};
    if (most-- == 0) break;
    if (lstat(path.c_str(), &status) < 0 || FileStamp::of(status) != file.stamp) {
      changed.push_back(path);
    }
  }
  return changed;
}

bool KnownFiles::remember(const std::string& path, KnownFile file) {
  if (files_.size() >= kMaxFiles && !files_.contains(path)) return false;
  if (const KnownFile* earlier = at(path); earlier != nullptr && earlier->body) {
    total_bytes_ -= earlier->body->bytes.size();
  }
  if (file.body && !file.is_git_config &&
      (file.body->bytes.size() > kMaxBodyBytes ||
       total_bytes_ + file.body->bytes.size() > kMaxTotalBytes)) {
    file.body.reset();
  }
  if (file.body) total_bytes_ += file.body->bytes.size();
  const bool replaces = files_.contains(path);
  const KnownFile& stored = files_[path] = std::move(file);
  is_saved_ = false;
  // What the user has since taken out of a file must not vouch for its return.
  is_indexed_ = is_indexed_ && !replaces;
  if (is_indexed_) index(stored);
  return true;
}

void KnownFiles::index(const KnownFile& file) {
  stamps_.emplace(name_of(file.role), file.stamp);
  if (!file.body) return;
  bodies_.emplace(body_key(file, *file.body), *file.body);
  if (!file.is_git_config) return;
  for (const git::GitSetting& setting : git::parse_git_config(file.body->bytes)) {
    settings_.insert(git::format_git_setting(setting));
  }
}

void KnownFiles::make_index() {
  if (std::exchange(is_indexed_, true)) return;
  stamps_.clear();
  bodies_.clear();
  settings_.clear();
  for (const auto& [path, file] : files_) index(file);
}

void KnownFiles::forget(const std::string& path) {
  if (files_.erase(path) > 0) is_saved_ = is_indexed_ = false;
}

void KnownFiles::forget_under(const std::string& folder) {
  std::erase_if(files_, [&](const auto& entry) { return is_within(entry.first, folder); });
  is_saved_ = is_indexed_ = false;
}

void KnownFiles::forget_unseen() {
  if (std::erase_if(files_, [](const auto& entry) { return !entry.second.was_seen; }) == 0) return;
  is_saved_ = is_indexed_ = false;
}

std::map<std::string, KnownFile> KnownFiles::forget_missing() {
  std::map<std::string, KnownFile> gone;
  for (auto next = files_.begin(); next != files_.end();) {
    const auto file = next++;
    if (!file->second.was_seen || (!has_entry(file->first) && errno == ENOENT))
      gone.insert(files_.extract(file));
  }
  if (!gone.empty()) is_saved_ = is_indexed_ = false;
  return gone;
}

void KnownFiles::move(const FolderMove& move) {
  for (auto& [key, file] : std::exchange(files_, {})) {
    std::string path = key;
    move.apply(path);
    files_.insert_or_assign(std::move(path), std::move(file));
  }
  is_saved_ = false;
}

void KnownFiles::remove_stored(const std::string& project_state) {
  // With the drafts that killed runs have left.
  for (const FolderEntry& entry : entries_if_listed(AT_FDCWD, project_state)) {
    if (entry.name.starts_with(kKnownName)) unlink(join_path(project_state, entry.name).c_str());
  }
}

void KnownFiles::load_kept() {
  load(true);
}

void KnownFiles::load(bool only_kept) {
  const std::string bytes =
      read_file(join_path(project_state_, kKnownName), kMaxKnownBytes).value_or("");
  was_stored_ = !bytes.empty();
  for (FieldReader fields(bytes, kKnownFormat); fields.has_more();) {
    const std::string path = fields.text();
    KnownFile file{fields.text(), {fields.number(), fields.number(), fields.number()}};
    FileBody body{fields.text(), static_cast<mode_t>(fields.number())};
    if (body.mode != 0) file.body = std::move(body);
    file.is_git_config = fields.number() != 0;
    file.was_kept = fields.number() != 0;
    file.was_seen = only_kept;
    const bool is_recent = file.stamp.changed >= start_;
    const KnownFile* own = at(path);
    const bool is_newer = own == nullptr || own->stamp.changed < file.stamp.changed;
    if (fields.is_sound() && is_newer && (is_recent ? file.was_kept : !only_kept)) {
      remember(path, std::move(file));
    }
  }
}

void KnownFiles::save(FileMoment settled) {
  if (is_saved_) return;
  load_kept();
  FieldWriter fields(kKnownFormat);
  for (const auto& [path, file] : files_) {
    if (file.is_unsaved || (file.stamp.changed >= settled && !file.was_kept)) continue;
    fields.text(path).text(file.role);
    fields.number(file.stamp.inode).number(file.stamp.size).number(file.stamp.changed);
    fields.text(file.body ? file.body->bytes : "").number(file.body ? file.body->mode : 0);
    fields.number(file.is_git_config ? 1 : 0).number(file.was_kept ? 1 : 0);
  }
  try {
    replace_file(make_folders(project_state_).get(), kKnownName, fields.bytes());
    is_saved_ = true;
  } catch (const SystemError&) {
    return;  // as on a full disk: with less known, a sweep only holds more
  }
}

}  // namespace corral::workspace
