#include "host/writable_history.h"

#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <tuple>

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "base/text.h"

namespace corral::host {
namespace {

// The name carries the format's version. The file holds paths, each between NUL bytes, so that
// an entry that a crash has torn spoils no later one.
constexpr const char* kHistoryName = "writable.v1";
constexpr std::size_t kMaxHistoryBytes = 16 << 20;

bool is_torn(std::string_view text) {
  return !text.empty() && !text.ends_with('\0');
}

// With less history, more links would be trusted. So other damage is an error.
bool is_history(std::string_view text) {
  const auto is_path = [](std::string_view entry) { return entry.starts_with('/'); };
  return (text.empty() || text.starts_with('\0')) &&
         std::ranges::all_of(split(text, '\0'), is_path) &&
         text.find(std::string(8, '\0')) == std::string_view::npos;
}

std::optional<std::string> read_between_writes(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file || flock(file.get(), LOCK_SH) < 0) return std::nullopt;
  return read_all(file.get(), kMaxHistoryBytes);
}

std::string read_history_text(const std::string& state) {
  const std::string path = join_path(state, kHistoryName);
  std::optional<std::string> text = read_file(path, kMaxHistoryBytes);
  if (text && (is_torn(*text) || !is_history(*text))) text = read_between_writes(path);
  if (!text && errno != ENOENT) throw_errno("read", path);
  if (text && !is_history(*text)) {
    throw Error(
        path + " is damaged: it lists the folders where a sandbox could have left a link",
        {{"look for such links in the paths that you grant, then", "rm " + shell_quote(path)}});
  }
  return std::move(text).value_or("");
}

// A full disk may have torn the last path. Whatever it was, it lay in the folder around its stump.
std::vector<std::string> history_in(std::string_view text) {
  std::vector<std::string_view> entries = split(text, '\0');
  if (is_torn(text)) entries.back() = parent_of(entries.back());
  return {entries.begin(), entries.end()};
}

// A shortened history is a new file, so the one that was locked may have been replaced meanwhile.
Fd lock_history(const std::string& state) {
  const Fd folder = make_folders(state);
  for (;;) {
    Fd file(openat(folder.get(), kHistoryName, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600));
    struct stat status {};
    if (!file || flock(file.get(), LOCK_EX) < 0 || fstat(file.get(), &status) < 0)
      throw_errno("write", join_path(state, kHistoryName));
    if (status.st_nlink > 0) return file;
  }
}

}  // namespace

std::vector<std::string> read_writable_history(const std::string& state) {
  return history_in(read_history_text(state));
}

bool was_writable(const std::vector<std::string>& history, std::string_view path) {
  return std::ranges::any_of(history, [&](const std::string& old) { return is_within(path, old); });
}

void extend_writable_history(const std::string& state, const std::vector<std::string>& paths) {
  const std::string text = read_history_text(state);
  const std::vector<std::string> history = history_in(text);
  std::string added;
  for (const std::string& path : paths) {
    if (!was_writable(history, path)) added += '\0' + path + '\0';
  }
  if (added.empty()) return;
  if (is_torn(text)) added += '\0' + history.back() + '\0';
  const Fd file = lock_history(state);
  const std::string path = join_path(state, kHistoryName);
  const off_t size = check(lseek(file.get(), 0, SEEK_END), "write", path);
  // Or a power cut could keep the sandbox's link and lose this.
  if (write_all(file.get(), added) && fsync(file.get()) == 0) return;
  const int code = errno;
  std::ignore = ftruncate(file.get(), size);
  throw SystemError("write " + path, code);
}

void shorten_writable_history(const std::string& state, const std::set<std::string>& deleted) {
  const Fd locked = lock_history(state);
  const std::string text = read_all(locked.get(), kMaxHistoryBytes).value_or("");
  if (!is_history(text)) return;
  std::string kept;
  for (const std::string& path : history_in(text)) {
    if (!deleted.contains(path) || has_entry(path)) kept += '\0' + path + '\0';
  }
  if (text.empty() || kept == text) return;
  const std::string path = join_path(state, kHistoryName);
  const std::string draft = path + ".draft";
  const Fd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  // Where there is no room the longer history stays, which grants nothing.
  if (!file || !write_all(file.get(), kept) || fsync(file.get()) < 0 ||
      rename(draft.c_str(), path.c_str()) < 0) {
    unlink(draft.c_str());
  }
  fsync(make_folders(state).get());
}

}  // namespace corral::host
