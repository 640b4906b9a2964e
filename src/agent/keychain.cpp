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

// Its input is split into words as a shell would, but a backslash escapes within any quotes.
std::string security_word(std::string_view text) {
  std::string word = "'";
  for (const char letter : text) {
    if (letter == '\'' || letter == '\\') word += '\\';
    word += letter;
  }
  return word + "'";
}

std::string line_to_store(const std::string& service, const std::string& account,
                          const std::string& text) {
  return fmt::format("add-generic-password -U -a {} -s {} -w {}\n", security_word(account),
                     security_word(service), security_word(text));
}

// It prints an item in hexadecimal if any byte is not printable ASCII. No login looks like that.
std::string as_stored(std::string_view printed) {
  if (printed.size() % 2 != 0 || printed.find_first_not_of("0123456789abcdef") != printed.npos) {
    return std::string(printed);
  }
  std::string bytes;
  for (; !printed.empty(); printed.remove_prefix(2)) {
    bytes += static_cast<char>(std::stoi(std::string(printed.substr(0, 2)), nullptr, 16));
  }
  return bytes;
}

}  // namespace

std::optional<std::string> read_keychain(const std::string& service, const std::string& account) {
  const auto text = run_security({"find-generic-password", "-a", account, "-s", service, "-w"}, "");
  return text ? std::optional(as_stored(trim(*text))) : std::nullopt;
}

void require_keychain_room(const std::string& service, const std::string& account,
                           const std::string& text, std::size_t growth) {
  const std::string line = line_to_store(service, account, text);
  if (line.size() + growth <= kMaxSecurityLine && line.find('\n') == line.size() - 1) return;
  throw Error(
      fmt::format("the keychain item {} is too long to store without showing it in the "
                  "list of processes; run its agent once on the host to renew it",
                  service));
}

void write_keychain(const std::string& service, const std::string& account,
                    const std::string& text) {
  require_keychain_room(service, account, text, 0);
  run_security({"-i"}, line_to_store(service, account, text));
  if (read_keychain(service, account) != text)
    throw Error("cannot write the keychain item " + service);
}

}  // namespace corral::agent
