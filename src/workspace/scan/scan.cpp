#include "workspace/scan/scan.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>
#include <utility>

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "host/guard_list.h"
#include "protocol/secret_detectors.h"
#include "workspace/parallel_walk.h"

namespace corral {
namespace {

constexpr std::size_t kScanChunkBytes = 256 << 10;

// Reads a file in windows that overlap, as UTF-8 or, after a byte order mark, as UTF-16.
class TextWindows {
 public:
  TextWindows(int file, std::uint64_t size) : file_(file), left_(size) {}

  // False at the end, after an error, and at a zero byte: what has one is not text.
  bool advance() {
    thread_local std::vector<char> buffer(kScanChunkBytes + 2 * kSecretContextBytes);
    if (left_ == 0) return false;
    const std::size_t dropped = to - std::min(to, kSecretContextBytes);
    lines_before += std::ranges::count(text.substr(0, dropped), '\n');
    const std::size_t kept = text.size() - dropped;
    if (kept > 0) std::memmove(buffer.data(), text.data() + dropped, kept);
    const ssize_t count = read(file_, buffer.data() + kept, kScanChunkBytes);
    has_failed = count < 0;
    const auto size = static_cast<std::size_t>(std::max<ssize_t>(count, 0));
    left_ = size == 0 ? 0 : left_ - std::min<std::uint64_t>(left_, size);
    text = {buffer.data(), kept + narrow(buffer.data() + kept, size)};
    if (const std::size_t zero = text.find('\0', kept); zero != std::string_view::npos) {
      text = text.substr(0, zero);
      left_ = 0;
    }
    from = to - dropped;
    to = left_ == 0 ? text.size()
                    : std::max(from, text.size() - std::min(text.size(), kSecretContextBytes));
    return true;
  }

  std::string_view text;
  std::size_t from = 0;  // what no earlier window has answered for
  std::size_t to = 0;
  std::uint64_t lines_before = 0;
  bool has_failed = false;

 private:
  // Secrets are ASCII, so one byte of each pair is enough.
  std::size_t narrow(char* bytes, std::size_t size) {
    if (std::exchange(is_first_, false)) {
      const std::string_view start(bytes, size);
      is_wide_ = start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff");
      low_byte_ = start.starts_with("\xfe\xff") ? 1 : 0;
    }
    if (!is_wide_) return size;
    for (std::size_t at = 0; at < size / 2; ++at) {
      bytes[at] = bytes[2 * at + 1 - low_byte_] == 0 ? bytes[2 * at + low_byte_] : ' ';
    }
    return size / 2;
  }

  int file_;
  std::uint64_t left_;
  bool is_first_ = true;
  bool is_wide_ = false;
  std::size_t low_byte_ = 0;
};

std::vector<SecretMatch> find_git_credentials(std::string_view text) {
  std::vector<SecretMatch> matches;
  for (const std::string_view line : split(text, '\n')) {
    const std::string key = lowercase(trim(line.substr(0, line.find('='))));
    if (!is_git_credential(key, line)) continue;
    matches.push_back({static_cast<std::size_t>(line.data() - text.data()), kGitCredentialKind});
  }
  return matches;
}

bool is_in_dot_git(std::string_view folder) {
  return folder.ends_with("/.git") || folder.find("/.git/") != std::string_view::npos;
}

class Scanner {
 public:
  explicit Scanner(const ScanRequest& request) : request_(request) {}

  std::vector<std::string> visit(const std::string& path) {
    if (must_stop()) return {};
    const Fd folder = open_no_links(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
    if (!folder && errno == ENOTDIR) {
      const std::string around(parent_of(path));
      scan_file(open_no_links(AT_FDCWD, around, O_RDONLY | O_DIRECTORY).get(), around,
                std::string(name_of(path)));
      return {};
    }
    const auto entries = folder ? list_folder(folder.get()) : std::nullopt;
    if (!entries) {
      note_unread(path);
      return {};
    }
    const bool is_gits = is_in_dot_git(path);
    std::vector<std::string> subfolders;
    for (const FolderEntry& entry : *entries) {
      if (!is_wanted(path, entry, is_gits)) continue;
      if (entry.kind == FolderEntry::Kind::Folder) {
        subfolders.push_back(join_path(path, entry.name));
      } else if (!must_stop()) {
        scan_file(folder.get(), path, entry.name);
      }
    }
    return subfolders;
  }

  ScanResult take_result() {
    result_.files = files_;
    result_.is_whole = !was_stopped_;
    std::ranges::sort(result_.found);
    // One for each line, and for each of two paths that were named one within the other.
    result_.found.erase(std::unique(result_.found.begin(), result_.found.end()),
                        result_.found.end());
    std::ranges::sort(result_.unread);
    return std::move(result_);
  }

 private:
  bool must_stop() {
    if (!was_stopped_ && request_.should_stop && request_.should_stop()) was_stopped_ = true;
    return was_stopped_;
  }

  // Of a .git only the configs are read: its objects are compressed.
  [[nodiscard]] bool is_wanted(const std::string& folder, const FolderEntry& entry,
                               bool is_gits) const {
    const std::string& name = entry.name;
    if (entry.kind == FolderEntry::Kind::Link) return false;
    if (entry.kind == FolderEntry::Kind::Other) {
      if (is_gits && name != "config" && name != "config.worktree") return false;
    } else if (is_gits ? name == "objects" || name == "refs" || name == "logs"
                       : !request_.with_dependencies && is_dependency_folder(name)) {
      return false;
    }
    return !request_.passes_over || !request_.passes_over(join_path(folder, name));
  }

  void note_unread(const std::string& path) {
    if (errno == ENOENT || errno == ELOOP || errno == ENXIO) return;  // gone, or not a file
    const std::lock_guard lock(mutex_);
    if (result_.unread.size() < ScanResult::kMaxFound) result_.unread.push_back(path);
  }

  void add(const std::string& path, std::uint64_t line, std::string_view kind) {
    const std::lock_guard lock(mutex_);
    result_.found.push_back({path, line, kind});
    if (result_.found.size() >= ScanResult::kMaxFound) was_stopped_ = true;
  }

  void scan_file(int folder, const std::string& folder_path, const std::string& name) {
    // Opening a pipe would wake whoever waits at its other end.
    struct stat status {};
    if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) {
      return note_unread(join_path(folder_path, name));
    }
    if (!S_ISREG(status.st_mode) || status.st_size == 0) return;
    const Fd file(
        openat(folder, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    if (!file) return note_unread(join_path(folder_path, name));
    ++files_;
    if (const std::string_view kind = key_store_kind(name); !kind.empty()) {
      return add(join_path(folder_path, name), 0, kind);
    }
    TextWindows window(file.get(), status.st_size);
    for (std::size_t found = 0;
         found < ScanResult::kMaxInOneFile && !must_stop() && window.advance();) {
      std::uint64_t line = window.lines_before + 1;
      std::size_t counted = 0;
      for (const SecretMatch& match : matches_in(window, folder_path, name)) {
        line += std::ranges::count(window.text.substr(counted, match.offset - counted), '\n');
        counted = match.offset;
        if (++found <= ScanResult::kMaxInOneFile)
          add(join_path(folder_path, name), line, match.kind);
      }
    }
    if (window.has_failed) note_unread(join_path(folder_path, name));
  }

  static std::vector<SecretMatch> matches_in(const TextWindows& window, const std::string& folder,
                                             const std::string& name) {
    if (name.starts_with("config") && is_in_dot_git(folder))
      return find_git_credentials(window.text);
    std::vector<SecretMatch> matches = find_secrets(window.text, window.from, window.to);
    if (window.from > 0 || !is_env_file(name)) return matches;
    if (const std::size_t offset = find_env_value(window.text); offset != std::string_view::npos) {
      matches.push_back({offset, ".env file"});
      std::ranges::sort(matches, {}, &SecretMatch::offset);
    }
    return matches;
  }

  const ScanRequest& request_;
  std::mutex mutex_;
  ScanResult result_;
  std::atomic<std::size_t> files_ = 0;
  std::atomic<bool> was_stopped_ = false;
};

}  // namespace

ScanResult scan_for_secrets(const ScanRequest& request) {
  Scanner scanner(request);
  walk_in_parallel(
      request.paths, [&](const std::string& path) { return scanner.visit(path); }, request.threads);
  return scanner.take_result();
}

std::string describe_secret(const FoundSecret& secret, std::string_view folder) {
  const std::string_view path = secret.path;
  const std::string line = secret.line > 0 ? fmt::format(":{}", secret.line) : "";
  return fmt::format("{}{}: {}",
                     printable(is_within(path, folder) ? relative_to(path, folder) : path), line,
                     secret.kind);
}

}  // namespace corral
