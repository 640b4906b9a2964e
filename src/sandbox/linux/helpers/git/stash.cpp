#include "sandbox/linux/helpers/git/stash.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "sandbox/linux/helpers/git/denied.h"
#include "sandbox/linux/helpers/git/git_command.h"

namespace corral::sandbox::help {
namespace {

pid_t stasher = 0;

std::string& older_stash() {
  static auto& id = *new std::string();  // needed until the exit
  return id;
}

std::string latest_stash() {
  return ask_git({"rev-parse", "-q", "--verify", "refs/stash"});
}

bool saves_stash() {
  if (!is_git_command({"stash"})) return false;
  const std::string first = git_arguments().empty() ? "push" : git_arguments().front();
  return first == "push" || first == "save" ||
         (first.starts_with('-') && first != "-h" && first != "--help");
}

bool takes_untracked_files() {
  return std::ranges::any_of(git_arguments(), [](std::string_view word) {
    return word == "--include-untracked" || word == "--all" ||
           (word.starts_with('-') && !word.starts_with("--") &&
            word.find_first_of("ua") != word.npos);
  });
}

void after_stash(int status, void* /*unused*/) {
  if (status != 0 || stasher != getpid() || older_stash().empty() ||
      latest_stash() != older_stash() || !may_hide_changes(takes_untracked_files())) {
    return;
  }
  const auto write = [](std::vector<std::string> words) {
    words.insert(words.begin(), {"-c", "user.name=git stash", "-c", "user.email=git@stash"});
    return ask_git(std::move(words));
  };
  const std::string note = "empty, in place of changes to denied or masked files";
  const std::string index = write({"commit-tree", "-m", note, "-p", "HEAD", "HEAD^{tree}"});
  const std::string stash =
      write({"commit-tree", "-m", note, "-p", "HEAD", "-p", index, "HEAD^{tree}"});
  write({"stash", "store", "-m", note, stash});
  std::fputs(
      "corral: git cannot stash a denied or masked file, so an empty stash stands in its place\n",
      stderr);
}

}  // namespace

void watch_stash() {
  if (!saves_stash() || !has_denied_files()) return;
  older_stash() = latest_stash();
  stasher = getpid();
  on_exit(after_stash, nullptr);
}

}  // namespace corral::sandbox::help
