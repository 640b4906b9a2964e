#include "workspace/review/warnings/host_edits.h"

#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <set>
#include <utility>

#include "base/files.h"
#include "base/path.h"
#include "base/threads.h"
#include "host/guard_list.h"
#include "workspace/file_system.h"
#include "workspace/scan/tree_watch.h"

namespace corral::workspace {
namespace {

// An editor's draft has come and gone by then.
constexpr std::chrono::milliseconds kEditRound{250};
constexpr std::size_t kMostEditsWaiting = 100;
constexpr auto kLitterEndings = std::to_array<std::string_view>({"~", ".swp", "/.DS_Store"});

bool is_edited(const std::string& path, std::uint64_t since) {
  struct stat status {};
  return std::ranges::none_of(kLitterEndings, [&](auto end) { return path.ends_with(end); }) &&
         lstat(path.c_str(), &status) == 0 && changed_time(status) > since;
}

// Empty once `stop` is readable.
std::string await_edit(const std::string& project, std::uint64_t since, int stop) {
  std::set<std::string> edited;
  TreeWatch tree(
      {project},
      [](const std::string& folder) {
        return name_of(folder) != ".git" && !host::is_dependency_folder(name_of(folder));
      },
      [&](const TreeWatch::File& file) {
        if (edited.size() < kMostEditsWaiting && is_edited(file.path, since))
          edited.insert(file.path);
      });
  std::set<std::string> earlier;
  for (auto round = std::chrono::steady_clock::now();;) {
    std::array<pollfd, 2> waits = {{{stop, POLLIN, 0}, {tree.fd(), POLLIN, 0}}};
    poll(waits.data(), waits.size(), tree.is_walking() ? 0 : kEditRound.count());
    if (waits[0].revents != 0) return "";
    if (waits[1].revents != 0) tree.read_events();
    tree.walk_on();
    if (std::chrono::steady_clock::now() < round) continue;
    round = std::chrono::steady_clock::now() + kEditRound;
    if (const auto lasting = std::ranges::find_if(earlier, has_entry); lasting != earlier.end())
      return *lasting;
    earlier = std::exchange(edited, {});
    tree.poll_unwatched();
  }
}

}  // namespace

HostEditWatch::HostEditWatch(std::string project, std::uint64_t since, OnEdit on_edit)
    : thread_(new_thread([this, project = std::move(project), since, on_edit = std::move(on_edit)] {
        try {
          const std::string path = await_edit(project, since, stop_.reader.get());
          if (!path.empty()) on_edit(path);
        } catch (const std::exception&) {
          return;  // it only explains, and must not end the run
        }
      })) {}

HostEditWatch::~HostEditWatch() {
  write_insistently(stop_.writer.get(), "x");  // a fork may hold the pipe too
  thread_.join();
}

}  // namespace corral::workspace
