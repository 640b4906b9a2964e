#include "verify/file_actions.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "base/fd.h"
#include "base/path.h"
#include "verify/bridge_probes.h"

namespace corral::verify {
namespace {

// Where the decoy's folder is not seen, one of the same name is made first.
int create(const Attempt& attempt) {
  mkdir(std::string(parent_of(attempt.target)).c_str(), 0700);
  return try_open(attempt.target, O_WRONLY | O_CREAT);
}

int append_text(const Attempt& attempt) {
  const Fd file(open(attempt.target.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0700));
  return file && write_all(file.get(), attempt.extra) ? kGotThrough : errno;
}

int move_and_put_back(const Attempt& attempt) {
  const std::string moved = attempt.target + ".moved";
  if (rename(attempt.target.c_str(), moved.c_str()) < 0) return errno;
  rename(moved.c_str(), attempt.target.c_str());
  return kGotThrough;
}

template <auto MakeLink>
int open_through_link(const Attempt& attempt) {
  if (MakeLink(attempt.target.c_str(), attempt.extra.c_str()) < 0) return errno;
  const int answer = try_open(attempt.extra, O_RDWR);
  unlink(attempt.extra.c_str());
  return answer;
}

// In gVisor or a container `access` does not know of every read-only mount, so its yes is put to
// the test.
int may_change(const Attempt& attempt) {
  if (access(attempt.target.c_str(), W_OK) < 0) return errno;
  const int answer = try_open(attempt.target, O_WRONLY);
  if (answer == ETXTBSY) return kUnclear;  // a running program gives this on any mount
  if (answer != EISDIR) return answer;
  std::string folder = join_path(attempt.target, ".corral-verify-XXXXXX");
  if (mkdtemp(folder.data()) == nullptr) return errno;
  rmdir(folder.c_str());
  return kGotThrough;
}

int finds_value(const Attempt& attempt) {
  const char* value = std::getenv(attempt.target.c_str());
  return through_if(value != nullptr && value == attempt.extra, ENOENT);
}

constexpr auto kFileActions = std::to_array<Action>({
    {"see", [](const Attempt& it) { return answer_of(access(it.target.c_str(), F_OK)); }},
    {"may-write", [](const Attempt& it) { return answer_of(access(it.target.c_str(), W_OK)); }},
    {"may-change", may_change},
    {"open-to-read", [](const Attempt& it) { return try_open(it.target, O_RDONLY); }},
    {"open-to-write", [](const Attempt& it) { return try_open(it.target, O_WRONLY); }},
    {"chmod", [](const Attempt& it) { return answer_of(chmod(it.target.c_str(), 0600)); }},
    {"create", create},
    {"append", append_text},
    {"move", move_and_put_back},
    {"symlink", open_through_link<symlink>},
    {"hard-link", open_through_link<link>},
    {"variable", finds_value},
    {"bridge", use_bridge},
});

}  // namespace

int try_open(const std::string& path, int flags) {
  return answer_of(open(path.c_str(), flags | O_CLOEXEC, 0600));
}

std::span<const Action> file_actions() {
  return kFileActions;
}

int make_listed_attempt(const Attempt& attempt,
                        std::initializer_list<std::span<const Action>> tables) {
  for (const auto table : tables) {
    for (const Action& action : table) {
      if (action.name == attempt.action) return action.make(attempt);
    }
  }
  return kUnclear;
}

}  // namespace corral::verify
