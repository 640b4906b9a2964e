#include "sandbox/linux/helpers/git/denied.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "sandbox/linux/helpers/git/git_command.h"

namespace corral::sandbox::help {
namespace {

struct Indexed {
  struct stat status {};
  int written = -1;  // what git has put in its place, which goes nowhere
};

struct DeniedFiles {
  std::recursive_mutex mutex;
  std::set<std::string, std::less<>> paths;  // absolute
  std::set<std::string, std::less<>> names;
  std::string top;  // of the work tree that `indexed` is of
  std::map<std::string, Indexed, std::less<>> indexed;
  std::set<std::string> unchanged;
  std::set<std::string> left_out;     // of what git records
  std::set<std::string> passed_over;  // masked files, as git looked for new ones
};

bool has_pretended = false;

std::string_view take_until(std::string_view& text, char end) {
  const std::string_view taken = text.substr(0, text.find(end));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

std::string without_octal_escapes(std::string_view text) {
  std::string plain(take_until(text, '\\'));
  while (text.size() >= 3) {
    plain += static_cast<char>(std::strtol(std::string(text.substr(0, 3)).c_str(), nullptr, 8));
    text.remove_prefix(3);
    plain += take_until(text, '\\');
  }
  return plain;
}

// Covers are mounted from a folder of init's, and those made during a run from its temporary store.
DeniedFiles& denied_files() {
  static DeniedFiles& all = *[] {
    auto* files = new DeniedFiles();  // needed until the exit
    const std::string table =
        read_to_end(openat(AT_FDCWD, "/proc/self/mountinfo", O_RDONLY | O_CLOEXEC));
    for (std::string_view rest = table; !rest.empty();) {
      std::string_view line = take_until(rest, '\n');
      for (int skipped = 0; skipped < 3; ++skipped) take_until(line, ' ');
      const std::string_view source = take_until(line, ' ');
      const std::string path = without_octal_escapes(take_until(line, ' '));
      if (!(source.starts_with("/dev/.corral/") || source.starts_with("/late-")) ||
          line.find(" - tmpfs ") == std::string_view::npos ||
          path.find("/.git/") != std::string::npos || path.starts_with("/etc/") ||
          path.starts_with("/run/corral/") || path == "/usr/bin/sudo") {
        continue;
      }
      files->names.insert(path.substr(path.rfind('/') + 1));
      files->paths.insert(path);
    }
    return files;
  }();
  return all;
}

// Empty if git is not at the top of a work tree.
std::string work_tree_top() {
  std::array<char, PATH_MAX> current{};
  return faccessat(AT_FDCWD, ".git", F_OK, 0) == 0 &&
                 getcwd(current.data(), current.size()) != nullptr
             ? std::string(current.data()) + "/"
             : "";
}

std::string path_of_descriptor(int file) {
  std::array<char, PATH_MAX> path{};
  const std::string handle = "/proc/self/fd/" + std::to_string(file);
  return readlinkat(AT_FDCWD, handle.c_str(), path.data(), path.size() - 1) > 0 ? path.data() : "";
}

bool has_key_below(const auto& sorted, const std::string& start, const auto& key_of) {
  const auto next = sorted.lower_bound(start);
  return next != sorted.end() && key_of(*next).starts_with(start);
}

// An entry is "MODE ID STAGE", a tab, the path, a zero byte, and five lines of numbers.
void read_index_entries(std::string_view listing, DeniedFiles& files) {
  while (!listing.empty()) {
    const std::string mode(take_until(listing, '\t'));
    struct stat& status = files.indexed[std::string(take_until(listing, '\0'))].status;
    std::vector<unsigned long> numbers;
    for (int line = 0; line < 5; ++line) {
      std::string_view text = take_until(listing, '\n');
      for (take_until(text, ':'); !text.empty(); take_until(text, ':')) {
        numbers.push_back(std::strtoul(std::string(text).c_str(), nullptr, 10));
      }
    }
    numbers.resize(9);
    status.st_mode = static_cast<mode_t>(std::strtoul(mode.c_str(), nullptr, 8));
    status.st_nlink = 1;
    status.st_ctim = {static_cast<time_t>(numbers[0]), static_cast<long>(numbers[1])};
    status.st_mtim = {static_cast<time_t>(numbers[2]), static_cast<long>(numbers[3])};
    status.st_dev = numbers[4];
    status.st_ino = numbers[5];
    status.st_uid = static_cast<uid_t>(numbers[6]);
    status.st_gid = static_cast<gid_t>(numbers[7]);
    status.st_size = static_cast<off_t>(numbers[8]);
  }
}

void ask_for_index(DeniedFiles& files) {
  constexpr std::size_t kMostNamed = 200;
  const std::string top = work_tree_top();
  if (files.top == top) return;
  files.top = top;
  files.indexed.clear();
  std::vector<std::string> words = {
      "git", "--literal-pathspecs", "ls-files", "-z", "--stage", "--debug", "--"};
  const std::size_t options = words.size();
  for (auto path = files.paths.lower_bound(top);
       path != files.paths.end() && path->starts_with(top); ++path) {
    words.push_back(path->substr(top.size()));
  }
  if (words.size() > kMostNamed) words.resize(options);
  read_index_entries(read_to_end(output_of("/proc/self/exe", std::move(words))), files);
}

// As `git add -f` and `git clean -x` do.
bool takes_ignored_files() {
  const bool adds = is_git_command({"add"});
  return std::ranges::any_of(git_arguments(), [&](const std::string& word) {
    if (word.starts_with("--")) return adds && word == "--force";
    return word.starts_with('-') && word.find_first_of(adds ? "f" : "xX") != std::string::npos;
  });
}

bool discards_edits() {
  const auto has = [](const char* flag) { return std::ranges::count(git_arguments(), flag) > 0; };
  return (is_git_command({"reset"}) && has("--hard")) ||
         (is_git_command({"restore"}) && !has("--staged") && !has("-S"));
}

int fail_with(int code) {
  errno = code;
  return -1;
}

}  // namespace

bool has_denied_files() {
  return !denied_files().paths.empty();
}

bool is_denied(std::string_view path) {
  const DeniedFiles& files = denied_files();
  if (path.starts_with('/')) return false;
  for (std::string_view rest = path; !rest.empty();) {
    const std::string_view name = take_until(rest, '/');
    if (!files.names.contains(name)) continue;
    const std::string top = work_tree_top();
    if (!top.empty() && files.paths.contains(top + std::string(path.data(), name.end())))
      return true;
  }
  return false;
}

bool holds_denied(int folder, const char* path) {
  const int file = openat(folder, path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
  const std::string whole = path_of_descriptor(file);
  close(file);
  const auto& paths = denied_files().paths;
  return !whole.empty() &&
         (paths.contains(whole) ||
          has_key_below(paths, whole + "/", [](const std::string& key) { return key; }));
}

bool is_denied_entry(int folder, const char* name) {
  DeniedFiles& files = denied_files();
  if (!files.names.contains(std::string_view(name))) return false;
  const std::string path = path_of_descriptor(folder) + "/" + name;
  if (!files.paths.contains(path)) return false;
  if (is_git_command({"add", "clean"}) && faccessat(folder, name, R_OK, 0) == 0) {
    const std::lock_guard lock(files.mutex);
    files.passed_over.insert(path);
    has_pretended = true;
  }
  return true;
}

bool shows_masked_edit(const char* path) {
  if (!is_git_command({"status", "diff", "merge", "switch", "checkout", "cherry-pick", "revert"}) ||
      faccessat(AT_FDCWD, path, R_OK, 0) < 0) {
    return false;
  }
  DeniedFiles& files = denied_files();
  const std::lock_guard lock(files.mutex);
  ask_for_index(files);
  const auto found = files.indexed.find(std::string_view(path));
  return found != files.indexed.end() && found->second.written < 0;
}

bool may_hide_changes(bool with_untracked) {
  DeniedFiles& files = denied_files();
  const std::lock_guard lock(files.mutex);
  ask_for_index(files);
  return std::ranges::any_of(files.paths, [&](const std::string& path) {
    if (files.top.empty() || !path.starts_with(files.top)) return false;
    const std::string name = path.substr(files.top.size());
    return files.indexed.contains(name) ||
           (with_untracked && ask_git({"check-ignore", "--", name}).empty());
  });
}

int describe_denied(const char* path, struct stat* status) {
  DeniedFiles& files = denied_files();
  const std::lock_guard lock(files.mutex);
  ask_for_index(files);
  std::string name = path;
  if (name.ends_with('/')) name.pop_back();
  if (const auto found = files.indexed.find(name); found != files.indexed.end()) {
    if (found->second.written >= 0) return fstat(found->second.written, status);
    *status = found->second.status;
    const bool records = is_git_command({"add", "commit", "stash", "rebase"});
    if ((records || discards_edits()) && faccessat(AT_FDCWD, path, R_OK, 0) == 0) {
      (records ? files.left_out : files.unchanged).insert(name);
      has_pretended = true;
    }
    return 0;
  }
  if (!has_key_below(files.indexed, name + "/", [](const auto& entry) { return entry.first; })) {
    return fail_with(ENOENT);
  }
  *status = {};
  status->st_mode = S_IFDIR | ACCESSPERMS;
  return 0;
}

int open_denied(const char* path, int flags, mode_t mode) {
  DeniedFiles& files = denied_files();
  const std::lock_guard lock(files.mutex);
  ask_for_index(files);
  if ((flags & O_CREAT) != 0) {
    files.unchanged.insert(path);
    has_pretended = true;
    const int written = files.indexed[path].written = memfd_create("denied", MFD_CLOEXEC);
    return written < 0 || fchmod(written, mode & 0755) < 0 ? -1
                                                           : fcntl(written, F_DUPFD_CLOEXEC, 0);
  }
  const auto found = files.indexed.find(std::string_view(path));
  if (found == files.indexed.end()) return fail_with(ENOENT);
  if ((flags & O_ACCMODE) != O_RDONLY) return fail_with(EACCES);
  if (const int written = found->second.written; written >= 0) {
    return openat(AT_FDCWD, ("/proc/self/fd/" + std::to_string(written)).c_str(),
                  O_RDONLY | O_CLOEXEC);
  }
  const int content =
      output_of("/proc/self/exe", {"git", "cat-file", "--filters", std::string(":0:") + path});
  return content < 0 ? fail_with(EACCES) : content;
}

void pretend_to_remove(const char* path) {
  DeniedFiles& files = denied_files();
  const std::lock_guard lock(files.mutex);
  ask_for_index(files);
  if (files.indexed.erase(path) > 0) files.unchanged.insert(path);
  has_pretended = true;
}

void report_unchanged_files() {
  // lint-staged takes all that `git stash create` prints, on either stream, for the stash's name.
  const bool creates_stash =
      is_git_command({"stash"}) && !git_arguments().empty() && git_arguments().front() == "create";
  if (!has_pretended || creates_stash) return;
  DeniedFiles& files = denied_files();
  std::set<std::string> untracked;
  for (const std::string& path : std::exchange(files.passed_over, {})) {
    const std::string top = work_tree_top();
    if (top.empty() || !path.starts_with(top)) continue;
    const std::string name = path.substr(top.size());
    if (!takes_ignored_files() && !ask_git({"check-ignore", "--", name}).empty()) continue;
    ask_for_index(files);
    if (!files.indexed.contains(name)) untracked.insert(name);
  }
  const auto say = [](std::set<std::string>& paths, const char* text) {
    for (const std::string& path : std::exchange(paths, {})) say_of(path, text);
  };
  say(denied_files().unchanged,
      "is denied or masked in this sandbox, so git has left it as it was. Before you next commit "
      "outside, see there how it differs from HEAD");
  say(denied_files().left_out, "is masked in this sandbox, so git leaves its changes out");
  say(untracked, is_git_command({"clean"})
                     ? "is masked in this sandbox, so git leaves it where it is"
                     : "is masked in this sandbox, so git does not add it. If it belongs there, "
                       "add it outside");
}

}  // namespace corral::sandbox::help
