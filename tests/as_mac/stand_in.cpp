// What the macOS launcher needs of the system, done with Linux's means. Landlock stands in for the
// grants and ports of a profile; its denials within a grant have no stand-in. CORRAL_TEST_SEATBELT
// names what to get wrong, and CORRAL_TEST_LOG a script that plays the system log. Each profile
// is stored in the folder CORRAL_TEST_PROFILES, if that is set, for the evaluator to judge.

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <set>

#include "base/files.h"
#include "base/text.h"
#include "host/linux/landlock_abi.h"
#include "host/platform.h"
#include "sandbox/seatbelt/system.h"
#include "verify/macos/actions.h"

namespace corral::sandbox {
namespace {

constexpr std::uint64_t kExecuteAndRead = 0b1101;
constexpr std::uint64_t kOtherRights = 0x7ff2;
constexpr std::uint64_t kRightsOnFiles = 0x4007;
constexpr std::uint64_t kConnectTcp = 2;

bool gets_wrong(std::string_view what) {
  const char* named = std::getenv("CORRAL_TEST_SEATBELT");
  return named != nullptr && named == what;
}

// A limit that nothing else uses is inherited as a profile is.
rlim_t mark_of(const std::string& run_folder) {
  return std::hash<std::string>()(run_folder) >> 2;
}

std::string proc_file(pid_t process, const std::string& name) {
  return read_file("/proc/" + std::to_string(process) + "/" + name, 1 << 22).value_or("");
}

std::string between(std::string_view line, std::string_view start) {
  const std::size_t at = line.find(start);
  if (at == std::string_view::npos) return "";
  line.remove_prefix(at + start.size());
  return std::string(line.substr(0, line.find('"')));
}

class StandInRules {
 public:
  explicit StandInRules(bool every_port) {
    if (gets_wrong("read")) handled_ &= ~kExecuteAndRead;
    if (gets_wrong("write")) handled_ &= ~kOtherRights;
    if (gets_wrong("socket")) handled_ &= ~host::landlock::kConnectUnix;
    const std::array<std::uint64_t, 2> wanted = {handled_,
                                                 every_port || gets_wrong("tcp") ? 0 : kConnectTcp};
    rules_.reset(static_cast<int>(
        check(syscall(SYS_landlock_create_ruleset, &wanted, sizeof wanted, 0), "make a ruleset")));
  }

  void allow(std::string path, std::uint64_t rights) const {
    if (path.starts_with("/private/")) path.erase(0, std::strlen("/private"));
    const Fd file(open(path.c_str(), O_PATH));
    struct stat status {};
    if (fstat(file.get(), &status) < 0) return;
    rights &= handled_ &
              (S_ISDIR(status.st_mode) ? ~0ULL : kRightsOnFiles | host::landlock::kConnectUnix);
    const std::array<std::uint64_t, 2> rule = {rights, static_cast<std::uint64_t>(file.get())};
    syscall(SYS_landlock_add_rule, rules_.get(), 1, &rule, 0);
  }

  void allow_port(const std::string& port) const {
    const std::array<std::uint64_t, 2> rule = {kConnectTcp,
                                               std::strtoul(port.c_str(), nullptr, 10)};
    syscall(SYS_landlock_add_rule, rules_.get(), 2, &rule, 0);
  }

  void enforce() const {
    check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "give up new privileges");
    check(syscall(SYS_landlock_restrict_self, rules_.get(), 0), "enforce Landlock");
  }

 private:
  std::uint64_t handled_ = kExecuteAndRead | kOtherRights | host::landlock::kConnectUnix;
  Fd rules_;
};

Endpoint endpoint_in_proc(std::string_view text) {
  const auto hexadecimal = [](std::string_view digits) {
    return static_cast<std::uint32_t>(std::stoul(std::string(digits), nullptr, 16));
  };
  const std::size_t words = text.find(':') / 8;
  Endpoint endpoint{IpAddress::v4(0),
                    static_cast<std::uint16_t>(hexadecimal(text.substr(words * 8 + 1)))};
  for (std::size_t at = 0; at < words; ++at) {
    const std::uint32_t word = hexadecimal(text.substr(at * 8, 8));
    std::memcpy(&endpoint.address.bytes.at((4 - words + at) * 4), &word, sizeof word);
  }
  return endpoint;
}

}  // namespace

void apply_profile(const std::string& profile,
                   const std::map<std::string, std::string>& parameters) {
  if (gets_wrong("profile")) throw Error("Seatbelt refused the profile: as the test asked");
  const std::string& run = parameters.at("RUN");
  if (const char* folder = std::getenv("CORRAL_TEST_PROFILES")) {
    store_file(folder + run.substr(run.rfind('/')), profile);
  }
  const rlimit mark{mark_of(run), mark_of(run)};
  if (!gets_wrong("members")) check(setrlimit(RLIMIT_RTTIME, &mark), "mark the process");

  const StandInRules rules(profile.find("(remote tcp \"localhost:*\")") != std::string::npos);
  for (const char* path : {"/lib", "/lib64", "/proc", "/sys"}) rules.allow(path, kExecuteAndRead);
  rules.allow("/dev", kExecuteAndRead | kOtherRights);
  rules.allow(run + "/r", kExecuteAndRead);
  rules.allow(run + "/w", ~0ULL);
  if (parameters.contains("PROXY_PORT")) rules.allow_port(parameters.at("PROXY_PORT"));
  std::string_view action;
  for (const std::string_view line : split(profile, '\n')) {
    if (line.starts_with('(')) action = line;
    if (action.starts_with("(allow network-outbound")) {
      rules.allow_port(between(line, "localhost:"));
      rules.allow(between(line, "(subpath \""), host::landlock::kConnectUnix);
    }
    if (!action.starts_with("(allow file-read*")) continue;
    const bool writes = action.find("file-write*") != std::string_view::npos;
    rules.allow(between(line, "(subpath \""), kExecuteAndRead | (writes ? kOtherRights : 0));
  }
  rules.enforce();
}

std::vector<pid_t> list_processes() {
  std::vector<pid_t> processes;
  for (const auto& entry : list_folder(AT_FDCWD, "/proc").value_or(std::vector<FolderEntry>())) {
    const auto process = static_cast<pid_t>(std::strtol(entry.name.c_str(), nullptr, 10));
    if (process > 0) processes.push_back(process);
  }
  return processes;
}

bool is_in_run(pid_t process, const std::string& run_folder) {
  rlimit mark{};
  return prlimit(process, RLIMIT_RTTIME, nullptr, &mark) == 0 &&
         mark.rlim_max == mark_of(run_folder) && process_use(process);
}

std::string process_name(pid_t process) {
  return std::string(trim(proc_file(process, "comm")));
}

std::optional<ProcessUse> process_use(pid_t process) {
  const std::string text = proc_file(process, "stat");
  const auto fields = split(std::string_view(text).substr(text.rfind(')') + 1), ' ');
  if (fields.size() < 22 || fields[0] == "Z") return std::nullopt;
  // By their numbers in proc(5).
  const auto field = [&](int number) { return std::stoull(std::string(fields[number - 3])); };
  const auto time = [&](int number) {
    return std::chrono::microseconds((field(number) + field(number + 1)) * 10'000);
  };
  const std::string io = proc_file(process, "io");
  const std::size_t written = io.find("wchar:");
  return ProcessUse{field(22),
                    field(24) * getpagesize(),
                    static_cast<std::uint32_t>(field(20)),
                    time(14),
                    time(16),
                    written == std::string::npos ? 0 : std::stoull(io.substr(written + 6))};
}

std::vector<TcpSocket> tcp_sockets_of(pid_t process) {
  const std::string folder = "/proc/" + std::to_string(process) + "/fd/";
  std::set<std::string, std::less<>> inodes;
  for (const auto& entry : list_folder(AT_FDCWD, folder).value_or(std::vector<FolderEntry>())) {
    struct stat status {};
    if (stat((folder + entry.name).c_str(), &status) == 0 && S_ISSOCK(status.st_mode)) {
      inodes.insert(std::to_string(status.st_ino));
    }
  }
  std::vector<TcpSocket> sockets;
  if (inodes.empty()) return sockets;
  const std::string table = proc_file(process, "net/tcp") + proc_file(process, "net/tcp6");
  for (const std::string_view line : split(table, '\n')) {
    const std::vector<std::string_view> words = split(line, ' ');
    if (!inodes.contains(words.at(9))) continue;
    sockets.push_back({endpoint_in_proc(words[1]), endpoint_in_proc(words[2]), words[3] == "0A"});
  }
  return sockets;
}

std::vector<std::string> denial_log_command(const std::string& tag) {
  const char* script = std::getenv("CORRAL_TEST_LOG");
  if (script == nullptr) return {};
  return {"/bin/sh", script, tag};
}

}  // namespace corral::sandbox

namespace corral::host {

Platform native_platform() {
  return Platform::Macos;
}

}  // namespace corral::host

namespace corral::verify {

std::span<const Action> darwin_actions() {
  return {};
}

std::vector<Probe> darwin_probes(const plan::Plan& /*plan*/, const std::string& /*host_process*/) {
  return {};
}

}  // namespace corral::verify
