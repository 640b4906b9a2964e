#include "workspace/guard/removals.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <tuple>

#include "base/error.h"
#include "base/files.h"
#include "base/letters.h"
#include "sandbox/git_help.h"

namespace corral::workspace {

// It is open to write too, so that it never reads as ended.
Removals::Removals(const GuardFolder& folder, Answer answer)
    : folder_(folder), answer_(std::move(answer)) {
  check(mkfifoat(folder.shared(), sandbox::kRemovalsName, 0600), "create the guard's pipe");
  replace_file(folder.shared(), sandbox::kOriginalsName, "");
  pipe_.reset(
      check(openat(folder.shared(), sandbox::kRemovalsName, O_RDWR | O_NONBLOCK | O_CLOEXEC),
            "open the guard's pipe"));
}

void Removals::serve() {
  std::array<char, PATH_MAX> buffer{};
  const ssize_t count = read(fd(), buffer.data(), buffer.size());
  unread_.append(buffer.data(), std::max<ssize_t>(count, 0));
  // The rest are dropped, so that a flood of them cannot keep the guard from watching.
  constexpr int kMostAtOnce = 32;
  for (int served = 0; unread_.find('\0') != std::string::npos; ++served) {
    const std::string request = unread_.substr(0, unread_.find('\0'));
    unread_.erase(0, request.size() + 1);
    const std::string token = request.substr(0, request.find(' '));
    if (served >= kMostAtOnce || token.size() == request.size() ||
        !std::ranges::all_of(token, is_digit))
      continue;
    const std::string answer = answer_(token, request.substr(token.size() + 1));
    std::ignore = symlinkat(answer.c_str(), folder_.shared(), token.c_str());
  }
  if (unread_.size() > buffer.size()) unread_.clear();
}

}  // namespace corral::workspace
