#include "workspace/clone/unpushed.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "host/find_locations.h"
#include "sandbox/tool.h"
#include "workspace/guard/held.h"
#include "workspace/review/stage/review.h"

namespace corral::workspace {
namespace {

sandbox::ToolResult run_git_in_clone(const host::Locations& locations, const std::string& clone,
                                     std::vector<std::string> words) {
  words.insert(words.begin(), {"git", "--git-dir=.git", "--work-tree=.", "--no-optional-locks"});
  sandbox::ToolRequest request{
      .command = std::move(words), .start_folder = clone, .readable = {clone}};
  // Git LFS needs its store even to compare a file.
  const ResolvedPath store = resolve(join_path(clone, ".git/lfs"));
  if (store.kind == FileKind::Folder && store.links.empty()) request.writable = {store.path};
  return sandbox::run_confined(locations, request);
}

std::size_t lines_from_git(const host::Locations& locations, const std::string& clone,
                           std::vector<std::string> words) {
  const sandbox::ToolResult result = run_git_in_clone(locations, clone, std::move(words));
  if (result.status != 0) throw Error(result.errors.substr(0, result.errors.find('\n')));
  return std::ranges::count(result.output, '\n');
}

}  // namespace

std::string unpushed_work(const host::Locations& locations, const std::string& clone) {
  std::vector<std::string> found;
  const auto count = [&](std::size_t number, std::string_view noun) {
    if (number > 0) found.push_back(count_of(number, noun));
  };
  try {
    count(lines_from_git(locations, clone,
                         {"rev-list", "--all", "--not", "--remotes=origin",
                          fmt::format("--glob={}", kServerTags)}),
          "unpushed commit");
    count(lines_from_git(
              locations, clone,
              {"status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"}),
          "changed file");
  } catch (const Error& error) {
    return fmt::format("files that git cannot account for ({:.200})", error.what());
  }
  const std::string state = host::with_project(locations, clone).project_state;
  count(list_held(state).size(), "held file");
  count(std::ranges::count_if(list_reviews(state), &Review::is_pending), "pending review");
  for (const char* kind : {"worktrees", "modules"}) {
    if (resolve(join_path(clone, ".git") + "/" + kind).kind != FileKind::Missing) {
      found.emplace_back("other work trees or submodules");
      break;
    }
  }
  return join(found, " and ");
}

void discard_work_beside(const host::Locations& locations, const std::string& clone) {
  const std::string state = host::with_project(locations, clone).project_state;
  std::ranges::for_each(list_held(state), discard_held);
  for (const Review& review : list_reviews(state)) {
    const Fd lock = review.lock();
    review.remove();
  }
}

bool has_remote_branch(const host::Locations& locations, const std::string& clone,
                       const std::string& branch) {
  return run_git_in_clone(locations, clone,
                          {"show-ref", "--verify", "refs/remotes/origin/" + branch})
             .status == 0;
}

}  // namespace corral::workspace
