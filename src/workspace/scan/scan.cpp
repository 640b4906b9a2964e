#include "workspace/scan/scan.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>
#include <utility>

#include "agent/project_settings.h"
#include "base/files.h"
#include "base/parallel_walk.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/shortage.h"
#include "base/text.h"
#include "git/credentials.h"
#include "git/repository.h"
#include "host/guard_list.h"
#include "protocol/secret_detectors.h"
#include "workspace/parsers.h"

namespace corral::workspace {
namespace {

constexpr std::size_t kScanChunkBytes = 256 << 10;

// Reads a file in windows that overlap, as UTF-8 or, after a byte order mark, as UTF-16.
class TextWindows {
 public:
  TextWindows(int file, std::uint64_t size) : file_(file), left_(size) {}

  // False at the end, after an error, and at a zero byte: what has one is not text.
  bool advance() {
    thread_local std::vector<char> buffer(kScanChunkBytes + 2 * protocol::kSecretContextBytes);
    if (left_ == 0) return false;
    const std::size_t dropped = to - std::min(to, protocol::kSecretContextBytes);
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
      is_binary = true;
      left_ = 0;
    }
    from = to - dropped;
    to = left_ == 0
             ? text.size()
             : std::max(from, text.size() - std::min(text.size(), protocol::kSecretContextBytes));
    return true;
  }

  std::string_view text;
  std::size_t from = 0;  // what no earlier window has answered for
  std::size_t to = 0;
  std::uint64_t lines_before = 0;
  bool has_failed = false;
  bool is_binary = false;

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

// The lines that lose something when the credentials are taken out.
std::vector<TextMatch> find_git_credentials(std::string_view text) {
  const std::string clean = git::without_credentials(text);
  std::vector<TextMatch> matches;
  std::string_view kept = clean;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    const std::string_view kept_line = kept.substr(0, kept.find('\n'));
    if (line != kept_line) {
      matches.push_back({text.size() - rest.size(), "credential in git's config"});
    }
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    kept.remove_prefix(std::min(kept_line.size() + 1, kept.size()));
  }
  return matches;
}

std::vector<TextMatch> matches_in(const TextWindows& window, const std::string& path,
                                  FileRole role) {
  if (role == FileRole::GitConfig) return find_git_credentials(window.text);
  return kFindMatches(window.text, window.from, window.to, path, role);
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
      scan_by_path(path, role_at(path));
      return {};
    }
    const auto entries = folder ? list_folder(folder.get()) : std::nullopt;
    if (!entries) {
      note_unread(path);
      return {};
    }
    const bool is_gits = is_in_dot_git(path) ||
                         std::ranges::any_of(request_.git_folders,
                                             [&](const auto& top) { return is_within(path, top); });
    const bool has_head = std::ranges::count(*entries, "HEAD", &FolderEntry::name) > 0;
    std::vector<std::string> subfolders;
    for (const FolderEntry& entry : *entries) {
      std::string inner = join_path(path, entry.name);
      const bool is_folder = entry.kind == FolderEntry::Kind::Folder;
      if (is_folder ? is_skipped_folder(entry.name, is_gits, has_head) : must_stop()) continue;
      const FileRole role = is_folder ? FileRole::Other : role_at(inner);
      // Of a git folder only the settings are read: its objects are compressed.
      if (is_gits && !is_folder && role == FileRole::Other) continue;
      if (is_folder) {
        if (!passes_over(inner)) subfolders.push_back(std::move(inner));
      } else if (entry.kind == FolderEntry::Kind::Link) {
        scan_behind_link(inner, role);
      } else {
        scan_file(folder.get(), inner, role);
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

  [[nodiscard]] bool passes_over(const std::string& path) const {
    return request_.passes_over && request_.passes_over(path);
  }

  // A submodule may be named "logs" too, but the folder around it then has no HEAD.
  [[nodiscard]] bool is_skipped_folder(std::string_view name, bool is_gits, bool has_head) const {
    if (is_gits) return has_head && (name == "objects" || name == "refs" || name == "logs");
    return !request_.with_dependencies && host::is_dependency_folder(name);
  }

  // With .env a link to config/dev, that file is read as a .env file.
  void scan_behind_link(const std::string& link, FileRole role) {
    if (role == FileRole::Other || passes_over(link)) return;
    const ResolvedPath target = resolve(link);
    const auto holds_it = [&](const std::string& top) { return is_within(target.path, top); };
    if (target.kind == FileKind::File && role_at(target.path) == FileRole::Other &&
        std::ranges::any_of(request_.paths, holds_it)) {
      scan_by_path(target.path, role);
    }
  }

  void scan_by_path(const std::string& path, FileRole role) {
    const Fd around = open_no_links(AT_FDCWD, std::string(parent_of(path)), O_RDONLY | O_DIRECTORY);
    if (!around) return note_unread(path);
    scan_file(around.get(), path, role);
  }

  void note_unread(const std::string& path) {
    // Gone, or not a file. The last two are what Linux and macOS say of a socket.
    if (errno == ENOENT || errno == ELOOP || errno == ENXIO || errno == EOPNOTSUPP) return;
    const int code = errno;
    const std::lock_guard lock(mutex_);
    if (is_shortage(code)) result_.shortage = code;
    if (result_.unread.size() < ScanResult::kMaxFound) result_.unread.push_back(path);
  }

  void add(FoundSecret secret) {
    const std::lock_guard lock(mutex_);
    result_.found.push_back(std::move(secret));
    if (result_.found.size() >= ScanResult::kMaxFound) was_stopped_ = true;
  }

  void scan_file(int folder, const std::string& path, FileRole role) {
    // Opening a pipe would wake whoever waits at its other end.
    const std::string name(name_of(path));
    struct stat status {};
    if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) return note_unread(path);
    if (!S_ISREG(status.st_mode) || status.st_size == 0) return;
    // A file that its name marks is always read, as a link may have given it that name.
    const bool can_be_known = role == FileRole::Other && request_.is_known_clean;
    if (can_be_known && request_.is_known_clean(path, status)) return;
    if (passes_over(path)) return;  // asked last, as it takes longer than all of the above
    const Fd file(
        openat(folder, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    if (!file) return note_unread(path);
    ++files_;
    if (role == FileRole::Keys) return add({path, 0, "store of keys or passwords", role});
    TextWindows window(file.get(), std::min<std::uint64_t>(status.st_size, request_.most_bytes));
    const std::size_t found = add_finds(window, path, role);
    if (window.has_failed) return note_unread(path);
    // An editor's swap file holds the text among other bytes.
    if (found == 0 && role == FileRole::Env && window.is_binary) add({path, 0, ".env file", role});
    if (found == 0 && can_be_known && !was_stopped_) request_.on_clean(path, status);
  }

  std::size_t add_finds(TextWindows& window, const std::string& path, FileRole role) {
    std::size_t found = 0;
    while (found < ScanResult::kMaxInOneFile && !must_stop() && window.advance()) {
      std::uint64_t line = window.lines_before + 1;
      std::size_t counted = 0;
      for (const TextMatch& match : matches_in(window, path, role)) {
        line += std::ranges::count(window.text.substr(counted, match.offset - counted), '\n');
        counted = match.offset;
        if (++found <= ScanResult::kMaxInOneFile) add({path, line, match.kind, role});
      }
    }
    return found;
  }

  const ScanRequest& request_;
  std::mutex mutex_;
  ScanResult result_;
  std::atomic<std::size_t> files_ = 0;
  std::atomic<bool> was_stopped_ = false;
};

}  // namespace

ScanRequest request_for_project(const std::string& project) {
  const std::string common = git::find_repository(project).common_folder;
  if (common.empty() || is_within(common, project)) return {{project}};
  return {.paths = {project, common}, .git_folders = {common}};
}

FileRole role_at(const std::string& path) {
  if (agent::is_project_settings(path)) return FileRole::ToolSettings;
  if (const FileRole role = role_for_editors(path); role != FileRole::Other) return role;
  const std::string_view name = name_of(path);
  // As cookiecutter-django lays them out: .envs/.production/.postgres.
  if (name.starts_with('.') && name_of(parent_of(parent_of(path))) == ".envs") return FileRole::Env;
  if (name != "config" && name != "config.worktree") return role_of(name);
  const std::string_view folder = parent_of(path);
  const bool is_gits = is_in_dot_git(folder) || has_entry(join_path(folder, "HEAD"));
  return is_gits ? FileRole::GitConfig : FileRole::Other;
}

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

}  // namespace corral::workspace
