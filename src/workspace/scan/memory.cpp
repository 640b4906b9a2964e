#include "workspace/scan/memory.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "base/bytes.h"
#include "base/digest.h"
#include "base/error.h"
#include "base/files.h"
#include "base/parallel_walk.h"
#include "base/path.h"
#include "base/shortage.h"
#include "workspace/file_system.h"

namespace corral::workspace {
namespace {

constexpr std::string_view kScanMemoryHeader = "corral-scan 1\n";
constexpr std::size_t kMaxScanMemoryBytes = 256 << 20;

// File systems round times down, by up to this much, so a file this new could change unnoticed.
constexpr std::uint64_t kSettlingNanoseconds = 2'000'000'000;

// To hide a change behind a collision, a command would have to know its nanosecond beforehand.
std::uint64_t digest_of_status(const std::string& path, const struct stat& status) {
  const std::array<std::uint64_t, 4> stamp = {status.st_ino,
                                              static_cast<std::uint64_t>(status.st_size),
                                              changed_time(status), modified_time(status)};
  return add_to_digest(add_to_digest(kDigestStart, path),
                       {reinterpret_cast<const char*>(stamp.data()), sizeof stamp});
}

// All zeros if nothing is there, or the way leads through a link.
struct stat status_at(const std::string& path) {
  struct stat status {};
  const Fd file = open_no_links(AT_FDCWD, path, kPathOnly);
  if (!file || fstat(file.get(), &status) < 0) throw_if_shortage("look at", path);
  return status;
}

struct WantedFile {
  FileRole role = FileRole::Other;
  std::string name;  // empty for any. The number of a removed file is soon given to another
};

void find_inodes(const std::string& top, const std::map<std::uint64_t, WantedFile>& wanted,
                 SecretFiles& files, std::vector<std::string>& unread) {
  std::mutex mutex;
  walk_in_parallel({top}, [&](const std::string& path) {
    std::vector<std::string> subfolders;
    const Fd folder = open_no_links(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
    const auto entries = folder ? list_folder(folder.get()) : std::nullopt;
    if (!entries) {
      throw_if_shortage("list", path);
      const bool is_gone = errno == ENOENT;
      const std::lock_guard lock(mutex);
      if (!is_gone) unread.push_back(path);
      return subfolders;
    }
    for (const FolderEntry& entry : *entries) {
      struct stat status {};
      if (entry.kind == FolderEntry::Kind::Folder) {
        subfolders.push_back(join_path(path, entry.name));
      } else if (fstatat(folder.get(), entry.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                 S_ISREG(status.st_mode) && wanted.contains(status.st_ino)) {
        const auto& [role, name] = wanted.at(status.st_ino);
        const std::lock_guard lock(mutex);
        if (name.empty() || name == entry.name) files[join_path(path, entry.name)] = role;
      }
    }
    return subfolders;
  });
}

}  // namespace

ScanMemory::ScanMemory(const host::Locations& locations, std::uint64_t most_bytes)
    : project_(locations.project),
      path_(join_path(locations.project_state, "scan")),
      scanner_(digest_of_status(std::to_string(most_bytes), status_at(locations.program))),
      started_(
          std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count()) {
  const std::optional<std::string> stored = read_file(path_, kMaxScanMemoryBytes);
  if (!stored) throw_if_shortage("read", path_);
  read(stored.value_or(""));
}

void ScanMemory::read(std::string_view stored) {
  ByteReader bytes(stored);
  if (bytes.take(kScanMemoryHeader.size()) != kScanMemoryHeader) return;
  for (auto left = bytes.number<std::uint32_t>(); left > 0 && bytes.ok(); --left) {
    Followed file{std::string(bytes.sized()), static_cast<FileRole>(bytes.number<std::uint8_t>()),
                  bytes.number<std::uint64_t>(), bytes.number<std::uint64_t>()};
    if (bytes.ok() && file.role <= FileRole::Markup) followed_.push_back(std::move(file));
  }
  if (bytes.number<std::uint64_t>() != scanner_) return;
  while (!bytes.rest().empty()) were_clean_.push_back(bytes.number<std::uint64_t>());
  if (!bytes.ok() || !std::ranges::is_sorted(were_clean_)) were_clean_.clear();
}

void ScanMemory::lend_to(ScanRequest& request) {
  request.is_known_clean = [this](const std::string& path, const struct stat& status) {
    const std::uint64_t digest = digest_of_status(path, status);
    if (!std::ranges::binary_search(were_clean_, digest)) return false;
    const std::lock_guard lock(mutex_);
    are_clean_.push_back(digest);
    return true;
  };
  request.on_clean = [this](const std::string& path, const struct stat& status) {
    if (changed_time(status) + kSettlingNanoseconds > started_) return;
    const std::lock_guard lock(mutex_);
    are_clean_.push_back(digest_of_status(path, status));
  };
}

void ScanMemory::follow(SecretFiles& files, std::vector<std::string>& unread) {
  std::map<std::uint64_t, WantedFile> wanted;
  for (const Followed& file : followed_) {
    if (status_at(file.path).st_ino == file.inode) {
      files.emplace(file.path, file.role);
    } else if (status_at(std::string(parent_of(file.path))).st_ino != file.folder_inode) {
      wanted[file.inode] = {file.role, std::string(name_of(file.path))};
    }
  }
  for (const auto& [path, role] : files) {
    const struct stat status = status_at(path);
    if (role == FileRole::Other || status.st_nlink < 2) {
      wanted.erase(status.st_ino);
    } else {
      wanted[status.st_ino] = {role};
    }
  }
  if (wanted.empty()) return;
  find_inodes(project_, wanted, files, unread);
  const auto is_own = [](const std::string& path) { return status_at(path).st_uid == geteuid(); };
  if (std::ranges::none_of(unread, is_own)) return;
  for (const auto& [path, role] : files) wanted.erase(status_at(path).st_ino);
  for (const auto& [inode, file] : wanted) out_of_sight_.insert(inode);
}

void ScanMemory::save(const SecretFiles& files) {
  std::vector<Followed> followed;
  for (const auto& [path, role] : files) {
    // A folder is covered only while it cannot be read.
    const struct stat status = status_at(path);
    if (status.st_ino == 0 || S_ISDIR(status.st_mode)) continue;
    followed.push_back({path, role, status.st_ino, status_at(std::string(parent_of(path))).st_ino});
  }
  // One that lies behind a closed folder for now must not be forgotten.
  for (const Followed& file : followed_) {
    if (out_of_sight_.contains(file.inode) ||
        (!files.contains(file.path) && !has_entry(file.path) && errno == EACCES)) {
      followed.push_back(file);
    }
  }
  std::ranges::sort(are_clean_);
  if (are_clean_ == were_clean_ && followed == followed_) return;
  ByteWriter bytes;
  bytes.raw(kScanMemoryHeader).number(followed.size(), 4);
  for (const Followed& file : followed) {
    bytes.sized(file.path).number(static_cast<std::uint8_t>(file.role));
    bytes.number(file.inode).number(file.folder_inode);
  }
  bytes.number(scanner_);
  for (const std::uint64_t digest : are_clean_) bytes.number(digest);
  try {
    store_file(path_, bytes.bytes());
  } catch (const SystemError&) {
    if (followed != followed_) throw;
  }
}

}  // namespace corral::workspace
