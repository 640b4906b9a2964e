#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/files.h"
#include "base/json.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "base/report.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/container_findings.h"
#include "cli/dialogue.h"
#include "cli/floor_finding.h"
#include "cli/token_findings.h"
#include "host/diagnosis.h"
#include "host/platform.h"
#include "record/plan_json.h"

namespace corral::cli {
namespace {

constexpr int kDoctorJsonVersion = 1;
constexpr std::size_t kLongestLaunchMessage = 65536;

// A home and a project for one launch, so that the user's policies and records play no part.
class ScratchHome {
 public:
  ScratchHome() {
    const char* parent = std::getenv("TMPDIR");
    path_ = join_path(normalise(parent != nullptr && parent[0] == '/' ? parent : "/tmp"),
                      "corral-doctor-XXXXXX");
    if (mkdtemp(path_.data()) == nullptr) throw_errno("make the folder", path_);
  }
  ScratchHome(const ScratchHome&) = delete;
  ScratchHome& operator=(const ScratchHome&) = delete;
  ~ScratchHome() {
    try {
      remove_tree(make_folders(std::string(parent_of(path_))).get(), std::string(name_of(path_)));
    } catch (const Error& error) {
      report(error);
    }
  }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

// What `corral run -- true` said, if it failed.
std::optional<std::string> launch_complaint() {
  const ScratchHome home;
  const Fd project = make_folders(home.path() + "/project");
  const std::string program = host::own_program();
  const std::string home_variable = "HOME=" + home.path();
  const std::array<const char*, 3> environment{home_variable.c_str(), "PATH=/usr/bin:/bin",
                                               nullptr};
  Pipe input = make_pipe();
  Pipe output = make_pipe();
  const pid_t child = check(fork(), "start a process");
  if (child == 0) {
    if (fchdir(project.get()) == 0 && dup2(input.reader.get(), STDIN_FILENO) >= 0 &&
        dup2(output.writer.get(), STDOUT_FILENO) >= 0 &&
        dup2(output.writer.get(), STDERR_FILENO) >= 0) {
      execle(program.c_str(), "corral", "run", "--", "/bin/sh", "-c", ":", nullptr,
             environment.data());
    }
    _exit(kExitCannotRun);
  }
  output.writer.reset();
  const std::string said = read_all(output.reader.get(), kLongestLaunchMessage).value_or("");
  output.reader.reset();
  int status = 0;
  check(waitpid(child, &status, 0), "wait for the trial launch");
  if (status == 0) return {};
  if (!said.empty()) return said.substr(0, said.find('\n'));
  return WIFEXITED(status) ? fmt::format("exit status {}", WEXITSTATUS(status))
                           : fmt::format("killed by signal {}", WTERMSIG(status));
}

host::Finding try_launch() {
  std::optional<std::string> complaint;
  try {
    complaint = launch_complaint();
  } catch (const Error& error) {
    complaint = error.what();
  }
  if (!complaint) return {.check = "launch", .detail = "a command ran in a sandbox"};
  return {.check = "launch",
          .status = host::Finding::Status::Problem,
          .detail = "a trial failed: " + *complaint,
          .cause = "launch-failed"};
}

std::string_view status_word(host::Finding::Status status) {
  constexpr std::array<std::string_view, 3> kWords{"ok", "note", "problem"};
  return kWords.at(static_cast<std::size_t>(status));
}

std::string findings_as_text(const std::vector<host::Finding>& findings) {
  std::string text;
  for (const host::Finding& finding : findings) {
    text += fmt::format("{:9}{:12}{}\n", status_word(finding.status), finding.check,
                        printable(finding.detail));
    for (const Fix& fix : finding.fixes) {
      text += fmt::format("{:23}{}:  {}\n", "", fix.label, printable(fix.action));
    }
  }
  return text;
}

std::string findings_as_json(const std::vector<host::Finding>& findings, bool ready) {
  Json checks = Json::array();
  for (const host::Finding& finding : findings) {
    checks.push(Json::object({{"check", finding.check},
                              {"status", status_word(finding.status)},
                              {"detail", finding.detail},
                              {"cause", finding.cause.empty() ? Json() : Json(finding.cause)},
                              {"fixes", record::to_json(finding.fixes)}}));
  }
  return Json::object({{"version", kDoctorJsonVersion}, {"ready", ready}, {"checks", checks}})
             .indented() +
         "\n";
}

}  // namespace

int doctor_main(const Words& words) {
  const Arguments arguments = parse_arguments(
      {.synopsis = "corral doctor [--json]",
       .summary = "Say what this host offers, what is missing, and how to fix it.",
       .flags = {{"--json", "", "Print JSON"},
                 {"--apparmor-profile", "", "Print only the AppArmor profile for this install"}},
       .footer = "The exit status is 1 if there is a problem.\n"},
      words);
  if (arguments.has("--apparmor-profile")) {
    print_output(host::apparmor_profile(host::own_program()));
    return 0;
  }
  std::vector<host::Finding> findings = host::examine_host();
  if (auto floor = examine_floor()) findings.push_back(std::move(*floor));
  findings.push_back(try_launch());
  std::ranges::move(examine_container_tools(), std::back_inserter(findings));
  std::ranges::move(examine_tokens(), std::back_inserter(findings));
  const bool ready =
      std::ranges::count(findings, host::Finding::Status::Problem, &host::Finding::status) == 0;
  print_output(arguments.has("--json") ? findings_as_json(findings, ready)
                                       : findings_as_text(findings));
  return ready ? 0 : 1;
}

}  // namespace corral::cli
