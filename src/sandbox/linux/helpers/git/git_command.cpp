#include "sandbox/linux/helpers/git/git_command.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>

namespace corral::sandbox::help {
namespace {

// A copy, since git rearranges its arguments as it reads them.
std::vector<std::string>& command_words() {
  static auto& words = *new std::vector<std::string>();  // needed until the exit
  return words;
}

}  // namespace

void note_git_arguments(std::span<char*> words) {
  std::size_t at = 1;
  for (; at < words.size() && words[at][0] == '-'; ++at) {
    const std::string_view option = words[at];
    if (option == "-c" || option == "-C" || option == "--git-dir" || option == "--work-tree") ++at;
  }
  if (at < words.size()) command_words().assign(&words[at], words.data() + words.size());
}

bool is_git_command(std::initializer_list<std::string_view> names) {
  return !command_words().empty() && std::ranges::count(names, command_words().front()) > 0;
}

std::span<const std::string> git_arguments() {
  return std::span(command_words()).subspan(command_words().empty() ? 0 : 1);
}

int output_of(const char* program, std::vector<std::string> words) {
  const int output = memfd_create("output", MFD_CLOEXEC);
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  if (words.front() == "git")
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  int status = posix_spawnp(&child, program, &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (status == 0 && lseek(output, 0, SEEK_SET) == 0) return output;
  close(output);
  return -1;
}

std::string read_to_end(int file) {
  std::string text;
  std::array<char, 16384> buffer{};
  for (ssize_t count = 0; (count = read(file, buffer.data(), buffer.size())) > 0;)
    text.append(buffer.data(), count);
  if (file >= 0) close(file);
  return text;
}

std::string ask_git(std::vector<std::string> words) {
  words.insert(words.begin(), "git");
  const std::string text = read_to_end(output_of("/proc/self/exe", std::move(words)));
  return text.substr(0, text.find('\n'));
}

void say_of(std::string path, const char* text) {
  std::ranges::replace_if(
      path, [](unsigned char letter) { return letter < ' '; }, '?');
  std::fprintf(stderr, "corral: %s %s\n", path.c_str(), text);
}

}  // namespace corral::sandbox::help
