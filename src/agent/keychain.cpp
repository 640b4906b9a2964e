#include "agent/keychain.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <pwd.h>
#include <spawn.h>
#include <unistd.h>

#include <array>
#include <vector>

#include <csignal>
#include "base/children.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"

namespace corral::agent {
namespace {

constexpr const char* kSecurityProgram = "/usr/bin/security";
constexpr std::size_t kMaxItemBytes = 1 << 20;
constexpr std::size_t kMaxSecurityLine = 4000;  // it cuts a longer line of its input short

// Its output, if it succeeds. The input is short enough to wait in a pipe.
std::optional<std::string> run_security(std::vector<std::string> words, std::string_view input) {
  if (access(kSecurityProgram, X_OK) < 0) return std::nullopt;
  Pipe in = make_pipe();
  Pipe out = make_pipe();
  write_all(in.writer.get(), input);
  in.writer.reset();
  words.insert(words.begin(), kSecurityProgram);
  const std::vector<char*> arguments = null_terminated(words);
  const passwd* user = getpwuid(geteuid());
  std::string home = fmt::format("HOME={}", user == nullptr ? "/" : user->pw_dir);
  const std::array<char*, 2> environment{home.data(), nullptr};

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, in.reader.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, out.writer.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const int error = posix_spawn(&child, kSecurityProgram, &actions, nullptr, arguments.data(),
                                environment.data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return std::nullopt;
  out.writer.reset();
  std::optional<std::string> output = read_all(out.reader.get(), kMaxItemBytes);
  out.reader.reset();
  return wait_for_child(child) == 0 ? output : std::nullopt;
}

}  // namespace

std::optional<std::string> read_keychain(const std::string& service, const std::string& account) {
  const auto text = run_security({"find-generic-password", "-a", account, "-s", service, "-w"}, "");
  return text ? std::optional(std::string(trim(*text))) : std::nullopt;
}

void write_keychain(const std::string& service, const std::string& account,
                    const std::string& text) {
  std::string hex;
  for (const char byte : text) hex += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  const std::string line =
      fmt::format("add-generic-password -U -a \"{}\" -s \"{}\" -X {}\n", account, service, hex);
  const bool fits = line.size() <= kMaxSecurityLine &&
                    (account + service).find_first_of("\"\\\n") == std::string::npos;
  // Arguments show in the user's list of processes, but a rotated token must not be lost.
  fits ? run_security({"-i"}, line)
       : run_security({"add-generic-password", "-U", "-a", account, "-s", service, "-X", hex}, "");
  if (read_keychain(service, account) != text)
    throw Error("cannot write the keychain item " + service);
}

}  // namespace corral::agent
