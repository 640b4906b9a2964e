#include "host/writable_history.h"

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "base/text.h"

namespace corral {
namespace {

// The name carries the format's version. The file holds paths, each between NUL bytes, so that
// runs can append side by side and a torn entry spoils no other.
constexpr const char* kHistoryName = "writable.v1";
constexpr std::size_t kMaxHistoryBytes = 16 << 20;

}  // namespace

std::vector<std::string> read_writable_history(const std::string& state) {
  const std::string path = join_path(state, kHistoryName);
  const std::optional<std::string> text = read_file(path, kMaxHistoryBytes);
  if (!text && errno != ENOENT) throw_errno("read", path);
  if (!text) return {};
  const std::vector<std::string_view> entries = split(*text, '\0');
  return {entries.begin(), entries.end()};
}

bool was_writable(const std::vector<std::string>& history, std::string_view path) {
  return std::ranges::any_of(history, [&](const std::string& old) { return is_within(path, old); });
}

void extend_writable_history(const std::string& state, const std::vector<std::string>& paths) {
  const std::vector<std::string> history = read_writable_history(state);
  std::string added;
  for (const std::string& path : paths) {
    if (!was_writable(history, path)) added += '\0' + path + '\0';
  }
  if (added.empty()) return;
  const Fd folder = make_folders(state);
  const Fd file(
      openat(folder.get(), kHistoryName, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600));
  if (!file || !write_all(file.get(), added)) throw_errno("write", join_path(state, kHistoryName));
}

}  // namespace corral
