// The `sudo` of a sandbox. It has no privilege to give: it makes the calls that change owners and
// ids succeed and do nothing, preloads the library of look_*.cpp, and becomes the command.

#include <fmt/format.h>
#include <getopt.h>
#include <linux/seccomp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cctype>
#include <cstdlib>
#include <string>
#include <vector>

#include "base/children.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/git_help.h"
#include "plan/sudo.h"
#include "sandbox/linux/command/filters/parts.h"

namespace corral::sandbox {
namespace {

constexpr const char* kSudoUsage =
    "usage: sudo [-bEHnS] [-D FOLDER] [-u USER] [-i | -s] [NAME=VALUE...] [COMMAND...]\n"
    "       sudo -h | -K | -k | -l | -V | -v\n";
constexpr const char* kRootsPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

constexpr auto kLongOptions = std::to_array<option>({
    {"askpass", no_argument, nullptr, 'A'},
    {"background", no_argument, nullptr, 'b'},
    {"bell", no_argument, nullptr, 'B'},
    {"chdir", required_argument, nullptr, 'D'},
    {"preserve-env", optional_argument, nullptr, 'E'},
    {"group", required_argument, nullptr, 'g'},
    {"set-home", no_argument, nullptr, 'H'},
    {"help", no_argument, nullptr, 'h'},
    {"login", no_argument, nullptr, 'i'},
    {"remove-timestamp", no_argument, nullptr, 'K'},
    {"reset-timestamp", no_argument, nullptr, 'k'},
    {"list", no_argument, nullptr, 'l'},
    {"no-update", no_argument, nullptr, 'N'},
    {"non-interactive", no_argument, nullptr, 'n'},
    {"preserve-groups", no_argument, nullptr, 'P'},
    {"prompt", required_argument, nullptr, 'p'},
    {"stdin", no_argument, nullptr, 'S'},
    {"shell", no_argument, nullptr, 's'},
    {"user", required_argument, nullptr, 'u'},
    {"version", no_argument, nullptr, 'V'},
    {"validate", no_argument, nullptr, 'v'},
    {},
});

struct SudoRequest {
  std::string letters;  // of the flags given
  std::string user = "root";
  std::string folder;
  std::vector<std::string> settings;
  std::vector<std::string> command;

  [[nodiscard]] bool has(const char* any) const {
    return letters.find_first_of(any) != std::string::npos;
  }
};

bool is_setting(std::string_view word) {
  const std::size_t equals = word.find('=');
  return equals != std::string_view::npos && equals > 0 && word.find('/') > equals;
}

SudoRequest read_request(int count, char** words) {
  SudoRequest request;
  while (optind < count) {
    const int letter =
        getopt_long(count, words, "+AbBD:Eg:HhiKklNnPp:Ssu:Vv", kLongOptions.data(), nullptr);
    if (letter == -1) {
      // Flags may follow a setting.
      if (optind == count || !is_setting(words[optind])) break;
      request.settings.emplace_back(words[optind++]);
    }
    if (letter == 'u') request.user = optarg;
    if (letter == 'D') request.folder = optarg;
    request.letters += static_cast<char>(letter);
  }
  if (optind < count) request.command.assign(words + optind, words + count);
  return request;
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// As sudo does it: all is escaped but for variables.
// The guard's help for git and the file tools is found by PATH here.
std::string roots_path() {
  const bool has_help = access(plan::kHelpPathFolder, F_OK) == 0;
  return has_help ? fmt::format("{}:{}", plan::kHelpPathFolder, kRootsPath) : kRootsPath;
}

std::vector<std::string> through_shell(const SudoRequest& request) {
  const std::string shell = variable("SHELL");
  std::vector<std::string> words = {access(shell.c_str(), X_OK) == 0 ? shell : "/bin/sh"};
  if (request.has("i")) words.emplace_back("-l");
  if (request.command.empty()) return words;
  // The private home's profile puts the user's PATH back.
  std::string line = request.has("i") ? fmt::format("PATH={}:$PATH; ", roots_path()) : "";
  for (const std::string& word : request.command) {
    if (word.empty()) line += "''";
    for (const char letter : word) {
      const bool is_plain = std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
                            letter == '_' || letter == '$' || (letter & 0x80) != 0;
      line += letter == '\n' ? "'\n'" : std::string(is_plain ? 0 : 1, '\\') + letter;
    }
    line += ' ';
  }
  words.insert(words.end(), {"-c", line});
  return words;
}

const passwd& find_user(const std::string& name) {
  const bool is_number = name.size() > 1 && name.front() == '#' &&
                         name.find_first_not_of("0123456789", 1) == std::string::npos;
  const passwd* user = is_number ? getpwuid(static_cast<uid_t>(std::strtoul(&name[1], nullptr, 10)))
                                 : getpwnam(name.c_str());
  if (user == nullptr) throw Error("unknown user " + name);
  return *user;
}

void pretend_calls_succeed() {
  const filters::Part part = filters::look_of_root();
  std::vector<sock_filter> code(part.begin(), part.end());
  const sock_fprog program{static_cast<unsigned short>(code.size()), code.data()};
  check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "forbid new privileges");
  check(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program),
        "install the filter");
}

// The whole environment is kept: it holds nothing that the policy did not pass.
void set_environment(const SudoRequest& request) {
  const passwd* caller = getpwuid(getuid());
  setenv("SUDO_USER", caller != nullptr ? caller->pw_name : "", 1);
  setenv("SUDO_UID", std::to_string(syscall(SYS_getuid)).c_str(), 1);
  setenv("SUDO_GID", std::to_string(syscall(SYS_getgid)).c_str(), 1);
  setenv("SUDO_COMMAND", join(request.command, " ").substr(0, 4096).c_str(), 1);
  const passwd& user = find_user(request.user);
  for (const char* name : {"USER", "LOGNAME"}) setenv(name, user.pw_name, 1);
  // Its clients go by the real id, and would ask for a role of that name.
  if (request.user == "postgres") setenv("PGUSER", "postgres", 1);
  setenv("PATH", fmt::format("{}:{}", roots_path(), variable("PATH")).c_str(), 1);
  // This system is the project's own, so there is nothing for pip to protect.
  setenv("PIP_BREAK_SYSTEM_PACKAGES", "1", 0);
  setenv("PIP_ROOT_USER_ACTION", "ignore", 0);
  for (const std::string& setting : request.settings) {
    const std::size_t equals = setting.find('=');
    setenv(setting.substr(0, equals).c_str(), &setting[equals + 1], 1);
  }
  std::string preload = variable("LD_PRELOAD");
  if (const std::size_t at = preload.find(plan::kSudoLibrary); at != std::string::npos) {
    preload.erase(at, std::string_view(plan::kSudoLibrary).size());
  }
  // Any other user is the sandbox's one real user.
  if (user.pw_uid == 0) preload.append(" ").append(plan::kSudoLibrary);
  setenv("LD_PRELOAD", std::string(trim(preload)).c_str(), 1);
}

int say(std::string_view text) {
  return write_all(STDOUT_FILENO, text) ? 0 : 1;
}

int become(const std::vector<std::string>& command) {
  execvp(command.front().c_str(), null_terminated(command).data());
  if (errno == ENOENT) throw Error(command.front() + ": command not found");
  throw_errno("execute", command.front());
}

int run_sudo(const SudoRequest& request) {
  if (request.has("h")) return say(kSudoUsage);
  if (request.has("V")) return say("corral's sudo: a look of root, with no effect on the host\n");
  if (request.has("?") || (request.command.empty() && !request.has("isKklv"))) {
    write_all(STDERR_FILENO, kSudoUsage);
    return 1;
  }
  if (request.has("l")) {
    return say(request.command.empty() ? "    (ALL : ALL) NOPASSWD: ALL\n"
                                       : join(request.command, " ") + "\n");
  }
  if (request.command.empty() && !request.has("is")) return 0;
  set_environment(request);
  if (!request.folder.empty()) check(chdir(request.folder.c_str()), "enter", request.folder);
  pretend_calls_succeed();
  if (request.has("b") && check(fork(), "start a process") != 0) return 0;
  return become(request.has("is") ? through_shell(request) : request.command);
}

}  // namespace
}  // namespace corral::sandbox

int main(int count, char** words) try {
  return corral::sandbox::run_sudo(corral::sandbox::read_request(count, words));
} catch (const std::exception& error) {
  corral::write_all(STDERR_FILENO, "sudo: " + corral::printable(error.what()) + "\n");
  return 1;
}
