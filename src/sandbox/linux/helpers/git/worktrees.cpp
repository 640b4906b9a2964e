#include "sandbox/linux/helpers/git/worktrees.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "sandbox/linux/helpers/git/git_command.h"

namespace corral::sandbox::help {
namespace {

bool is_dropping_records() {
  if (!is_git_command({"worktree"}) || git_arguments().empty()) return false;
  return git_arguments().front() == "prune" || git_arguments().front() == "remove";
}

bool is_from_this_run(const std::string& path) {
  struct stat file {};
  struct stat sandbox {};
  return fstatat(AT_FDCWD, path.c_str(), &file, 0) == 0 &&
         fstatat(AT_FDCWD, "/run/corral", &sandbox, 0) == 0 &&
         std::pair(file.st_mtim.tv_sec, file.st_mtim.tv_nsec) >
             std::pair(sandbox.st_mtim.tv_sec, sandbox.st_mtim.tv_nsec);
}

}  // namespace

bool is_lock_of_unseen_work_tree(const char* path) {
  const std::string_view lock = path;
  if (!lock.ends_with("/locked") || !is_dropping_records()) return false;
  const std::string record(lock.substr(0, lock.rfind('/') + 1));
  std::string tree =
      read_to_end(openat(AT_FDCWD, (record + "gitdir").c_str(), O_RDONLY | O_CLOEXEC));
  if (tree.empty() || is_from_this_run(record + "gitdir")) return false;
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
