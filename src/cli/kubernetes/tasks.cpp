#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "cli/kubernetes/job.h"
#include "policy/encoding.h"

namespace corral::cli {
namespace {

constexpr std::size_t kMaxTaskFileBytes = 2 << 20;  // a ConfigMap's worth, in UTF-16
constexpr std::size_t kMaxTasks = 10'000;
constexpr std::size_t kLongestTask = 100'000;  // the kernel takes 128 KiB in one argument

void check_task(const std::string& task, const policy::Origin& origin) {
  if (task.starts_with('-')) {
    throw policy::error_at(origin, "the command would read a task that starts with - as a flag",
                           {{"fix", "start the line with a word"}});
  }
  if (task.size() > kLongestTask) {
    throw policy::error_at(origin, fmt::format("a task is longer than {} bytes", kLongestTask),
                           {{"fix", "put the details in the repository, and refer to them"}});
  }
  if (Json::parse(Json(task).compact()).value_or(Json()).text() != task) {
    throw policy::error_at(origin, "this line is not UTF-8", {{"fix", "save the file as UTF-8"}});
  }
}

}  // namespace

std::vector<std::string> read_tasks(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));  // it may be a pipe
  const std::optional<std::string> bytes =
      file ? read_all(file.get(), kMaxTaskFileBytes) : std::nullopt;
  if (!bytes) {
    throw Error(SystemError("read " + path, errno).what(),
                {{"--tasks takes", "a text file of up to 1 MiB, with a task on each line"}});
  }
  policy::Origin origin{policy::Origin::Layer::Flag, path};
  const std::string text = policy::decode_lines(*bytes, origin);
  std::vector<std::string> tasks;
  for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find('\n', start), text.size());
    ++origin.line;
    std::string task(trim(std::string_view(text).substr(start, end - start)));
    if (task.empty()) continue;
    check_task(task, origin);
    if (tasks.size() == kMaxTasks) {
      throw policy::error_at(origin, fmt::format("more than {} tasks", kMaxTasks),
                             {{"fix", "split them between several Jobs"}});
    }
    tasks.push_back(std::move(task));
  }
  if (tasks.empty()) throw Error(path + " has no task", {{"write", "one on each line"}});
  return tasks;
}

}  // namespace corral::cli
