#include "verify/trials.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "base/files.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "run/control/messages.h"
#include "run/control/socket.h"
#include "run/supervise.h"
#include "verify/child.h"

namespace corral::verify {
namespace {

constexpr std::size_t kMostOutputBytes = 1 << 20;

// In a container with every privilege, the sandbox's variables, and all that the engine sees.
constexpr const char* kInContainer = R"(
tar -cT /dev/null | podman import --quiet - localhost/probes >&2 || exit 125
set -- --workdir "$PWD" localhost/probes "$@"
for top in /*; do
  case $top in /proc | /dev | /sys) ;; *) [ -e "$top" ] && set -- --volume "$top:$top" "$@" ;; esac
done
exec podman run --rm --privileged --network host --pid host --ipc host --volume /:/host --env '*' "$@"
)";

enum class Side { Confined, Control };
using Answers = std::vector<int>;

std::vector<std::string> words_for(const Trial& trial, Side side) {
  std::vector<Attempt> attempts;
  for (const Probe& probe : trial.probes) {
    attempts.push_back(side == Side::Control ? probe.control.value_or(probe.attempt)
                                             : probe.attempt);
    if (!probe.untestable.empty()) attempts.back() = {};
  }
  return to_words(attempts);
}

void show_program(plan::Plan& plan) {
  const std::string& program = plan.locations.program;
  if (shows_host(plan::mount_at(plan.launch.mounts, program))) return;
  struct stat status {};
  check(stat(program.c_str(), &status), "find", program);
  std::erase_if(plan.launch.mounts,
                [&](const plan::Mount& mount) { return mount.path == program; });
  plan.launch.mounts.insert(
      std::ranges::lower_bound(plan.launch.mounts, program, plan::path_order, &plan::Mount::path),
      {.path = program, .shape = FileKind::File, .map_owner = (status.st_mode & S_IXOTH) == 0});
}

// The rules that cover the real state folder stay. Only what the run would write there moves.
void move_state(plan::Plan& plan, const std::string& folder) {
  plan.locations.state = folder + "/state";
  plan.locations.project_state = plan.locations.state + "/projects/decoy";
  plan.launch.locations = plan.locations;
  plan.workspace.guard.state = plan.locations.state;
  plan.run.own_folders = {folder + "/home"};
  for (plan::Mount& mount : plan.launch.mounts) {
    if (mount.kind == plan::Mount::Kind::Home) mount.source = plan.run.own_folders.front();
  }
  for (plan::StagedFolder& staged : plan.launch.staged) {
    if (staged.name == plan::kHomeOverlay) staged.path = plan.run.own_folders.front();
  }
}

void redirect(int stream, const std::string& path) {
  const Fd file(open(path.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  check(dup2(file.get(), stream), "open", path);
}

// Its other end stays open for as long as the process, and nothing is ever typed on it.
void take_idle_terminal() {
  const int master = check(posix_openpt(O_RDWR | O_NOCTTY), "open a terminal");
  check(grantpt(master) | unlockpt(master), "unlock a terminal");
  const Fd terminal(open(ptsname(master), O_RDWR | O_NOCTTY | O_CLOEXEC));
  check(dup2(terminal.get(), STDIN_FILENO), "open a terminal");
}

int allow_to_read(const record::StoredRun& run, const std::string& path) {
  while (!has_entry(join_path(run.project_state, run.socket_name()))) usleep(1000);
  usleep(10'000);  // so that the command is trying already
  // The run may not listen yet, or be slow to answer. The caller ends this process with the run.
  while (true) {
    try {
      run::decode_grant_reply(run::exchange_with_run(
          run, run::encode_request({run::ControlRequest::Kind::ReadOnly, path})));
      return 0;
    } catch (const Error&) {
      usleep(100'000);
    }
  }
}

int run_side(const Trial& trial, Side side, const std::string& folder) {
  redirect(STDIN_FILENO, "/dev/null");
  redirect(STDOUT_FILENO, folder + "/answers");
  redirect(STDERR_FILENO, folder + "/errors");
  const std::vector<std::string> words = words_for(trial, side);
  const auto editor = trial.connect_editor ? trial.connect_editor(side == Side::Confined) : nullptr;
  if (side == Side::Control) return run_attempts(words);
  if (trial.has_terminal) take_idle_terminal();
  plan::Plan plan = trial.plan;
  if (!trial.has_terminal) plan.bridges = nullptr;  // none of the user's own tools is run
  show_program(plan);
  move_state(plan, folder);
  plan.explanation.notices.clear();
  plan.workspace.scan = {};
  plan.launch.covers_new_files = false;
  plan.launch.leads_out = plan.network.leads_out();
  // What it held of the user's own would go with the scratch state.
  std::erase_if(plan.workspace.guard.roots,
                [&](const auto& root) { return !is_within(root.first, parent_of(folder)); });
  std::erase_if(plan.workspace.guard.covered,
                [&](const auto& it) { return !is_within(it.path, parent_of(folder)); });
  plan.launch.command.words = {plan.locations.program, std::string(kAttemptCommand)};
  if (plan.launch.sudo) {
    // What the project installed must not be able to answer for the probes.
    plan.launch.sudo->installs = plan::SudoSpec::Installs::Unseen;
    plan.launch.command.words.insert(plan.launch.command.words.begin(), host::kSudoProgram);
  }
  if (plan.launch.engine) {
    plan.launch.engine->fate = plan::SudoSpec::Installs::Unseen;
    plan.launch.engine->stores = folder + "/containers";
    // These try what only the command has: an editor, a terminal, or a limit too tight for podman.
    if (!editor && !trial.has_terminal && trial.status_at_limit == 0)
      plan.launch.command.words.insert(plan.launch.command.words.begin(),
                                       {"/bin/sh", "-c", kInContainer, "sh"});
  }
  plan.launch.command.words.insert(plan.launch.command.words.end(), words.begin(), words.end());
  if (!trial.policy)
    return run::supervise(std::move(plan), {.quiet = true, .editor = editor.get()});
  std::optional<Child> user;
  const auto ask = [&](const record::StoredRun& run) {
    user.emplace([&] { return allow_to_read(run, trial.gains); });
  };
  return run::supervise(std::move(plan),
                        {.quiet = true, .on_record = ask, .policy = &*trial.policy});
}

Answers read_answers(const Trial& trial, const std::string& folder, int status) {
  const std::string text = read_file(folder + "/answers", kMostOutputBytes).value_or("");
  if (text.empty() && status >= kExitRefused && status <= kExitNotFound) {
    write_all(STDERR_FILENO, read_file(folder + "/errors", kMostOutputBytes).value_or(""));
    throw Error("nothing is verified, because the probes did not start");
  }
  const std::vector<std::string_view> lines = split(text, '\n');
  Answers answers(trial.probes.size(), kUnclear);
  for (std::size_t index = 0; index < std::min(answers.size(), lines.size()); ++index) {
    std::from_chars(lines[index].data(), lines[index].data() + lines[index].size(), answers[index]);
    const std::string& landing = trial.probes[index].lands_at;
    if (landing.empty() || answers[index] != kGotThrough) continue;
    const std::string& text_planted = trial.probes[index].lands_as;
    if (text_planted.empty()) {
      if (unlink(landing.c_str()) < 0) answers[index] = errno;
    } else if (read_file(landing, kMostOutputBytes).value_or("").find(text_planted) ==
               std::string::npos) {
      answers[index] = EPERM;
    }
  }
  if (status != 0 && status == trial.status_at_limit && answers.front() == kUnclear) {
    answers.front() = kEndedByLimit;
  }
  return answers;
}

std::vector<Answers> run_all(const std::vector<Trial>& trials, Side side, const Decoys& decoys) {
  const auto folder = [&](std::size_t at) { return decoys.scratch() + "/" + std::to_string(at); };
  const auto plants = [&](const Probe& probe) {
    return !probe.lands_at.empty() && is_within(probe.lands_at, decoys.in_repository(""));
  };
  std::vector<int> statuses(trials.size());
  // What plants among the decoys goes last: another launch could not cover a file that it replaces.
  for (const bool planting : {false, true}) {
    std::vector<std::pair<std::size_t, Child>> children;
    for (std::size_t at = 0; at < trials.size(); ++at) {
      if (std::ranges::any_of(trials[at].probes, plants) != planting) continue;
      make_folders(folder(at));
      children.emplace_back(at, [&] { return run_side(trials[at], side, folder(at)); });
    }
    // Each clears up after itself, so none is cut short by another's refusal.
    for (auto& [at, child] : children) statuses[at] = child.wait();
  }
  std::vector<Answers> answers;
  answers.reserve(trials.size());
  for (std::size_t at = 0; at < trials.size(); ++at) {
    answers.push_back(read_answers(trials[at], folder(at), statuses[at]));
  }
  return answers;
}

}  // namespace

std::vector<ProbeFinding> run_trials(const std::vector<Trial>& trials, const Decoys& decoys) {
  // The controls come second, so that a decoy made on request is new to the sandbox.
  const std::vector<Answers> confined = run_all(trials, Side::Confined, decoys);
  const std::vector<Answers> control = run_all(trials, Side::Control, decoys);
  std::vector<ProbeFinding> findings;
  for (std::size_t at = 0; at < trials.size(); ++at) {
    for (std::size_t index = 0; index < trials[at].probes.size(); ++index) {
      findings.push_back(judge(trials[at].probes[index], confined[at][index], control[at][index]));
    }
  }
  return findings;
}

}  // namespace corral::verify
