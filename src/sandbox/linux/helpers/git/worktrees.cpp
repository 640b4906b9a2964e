#include "sandbox/linux/helpers/git/worktrees.h"

#include <fcntl.h>
#include <unistd.h>

#include <tuple>

#include "sandbox/linux/helpers/git/git_command.h"

namespace corral::sandbox::help {
namespace {

bool is_dropping_records() {
  if (!is_git_command({"worktree"}) || git_arguments().empty()) return false;
  return git_arguments().front() == "prune" || git_arguments().front() == "remove";
}

// A line for each work tree that was added in this sandbox, and so is never out of its sight.
constexpr const char* kOwnWorkTrees = "/dev/shm/.corral-work-trees";

std::string text_at(const std::string& path) {
  return read_to_end(openat(AT_FDCWD, path.c_str(), O_RDONLY | O_CLOEXEC));
}

// The folder of a lock's record, with a slash.
std::string record_of(std::string_view lock) {
  return std::string(lock.substr(0, lock.rfind('/') + 1));
}

}  // namespace

void note_removal_of_lock(std::string_view path) {
  if (!path.ends_with("/locked") || !is_git_command({"worktree"}) || git_arguments().empty() ||
      git_arguments().front() != "add") {
    return;
  }
  const std::string line = text_at(record_of(path) + "gitdir");
  const int list = openat(AT_FDCWD, kOwnWorkTrees, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  if (list < 0) return;
  std::ignore = write(list, line.data(), line.size());
  close(list);
}

bool is_lock_of_unseen_work_tree(const char* path) {
  const std::string_view lock = path;
  if (!lock.ends_with("/locked") || !is_dropping_records()) return false;
  const std::string record = record_of(lock);
  std::string tree = text_at(record + "gitdir");
  if (tree.empty() || ("\n" + text_at(kOwnWorkTrees)).find("\n" + tree) != std::string::npos)
    return false;
  tree.erase(tree.find_last_not_of('\n') + 1);
  if (!tree.starts_with('/')) tree.insert(0, record);
  if (faccessat(AT_FDCWD, tree.c_str(), F_OK, 0) == 0) return false;
  // What is missing from the project is missing on the host too.
  const std::string top = ask_git({"rev-parse", "--show-toplevel"});
  if (!top.empty() && tree.starts_with(top + "/") && tree.find("/../") == std::string::npos)
    return false;
  tree.erase(tree.rfind('/'));
  say_of("the work tree " + tree,
         "is outside this sandbox, so git keeps its record. Prune or remove it outside");
  return true;
}

}  // namespace corral::sandbox::help
