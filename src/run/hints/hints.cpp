#include "run/hints/hints.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "agent/credential_names.h"
#include "base/files.h"
#include "base/letters.h"
#include "base/path.h"
#include "base/report.h"
#include "base/resolve.h"
#include "base/text.h"
#include "git/layout.h"
#include "host/environment.h"
#include "host/git_remotes.h"
#include "network/dialer/host_paths.h"
#include "policy/agent_profile.h"
#include "policy/presets.h"
#include "protocol/host_name.h"
#include "record/describe.h"
#include "record/said.h"
#include "run/hints/lookups.h"
#include "run/hints/mentions.h"
#include "run/hints/stray_writes.h"
#include "run/hints/temporary_strays.h"

namespace corral::run {
namespace {

using std::chrono::seconds;

// A server must be seen twice, this far apart, so that a test's brief one is passed over.
constexpr seconds kShortestPause(1);
constexpr seconds kLongestPause(15);
constexpr std::chrono::milliseconds kTimeBeforeWatchingHost(250);
constexpr std::size_t kMostServersNamed = 3;
constexpr std::size_t kMostVariablesNamed = 5;
constexpr std::size_t kMostProgramsKept = 1000;
constexpr int kMostInspections = 200;

constexpr auto kNestingPrograms = std::to_array<std::string_view>(
    {"chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "electron",
     "puppeteer", "bwrap", "unshare", "buildah", "flatpak", "nsjail"});

constexpr auto kReplacingCalls = std::to_array<std::string_view>(
    {"replace", "rename", "unlink", "remove", "rmtree", "rmSync", "rmdir", "rimraf"});

constexpr auto kWaysToMoveGit = std::to_array<std::string_view>(
    {"mv .git ", "rm .git ", "f .git ", "f .git;", "rmtree('.git'", "rmtree(\".git\""});

constexpr auto kInstalledProgramFolders =
    std::to_array<std::string_view>({"usr/bin", "usr/local/bin", "usr/sbin", "usr/games"});

// Files are stamped by a clock that lags by up to a tick.
workspace::FileMoment just_before_now() {
  const auto time = std::chrono::system_clock::now() - std::chrono::milliseconds(10);
  return std::chrono::nanoseconds(time.time_since_epoch()).count();
}

// The first of `words` that names a program which only --sudo shows.
std::string installed_program(const plan::Plan& plan, const std::set<std::string>& words) {
  const std::string layer =
      fmt::format("{}/{}/upper", plan.locations.project_state, plan::kInstallsFolder);
  for (const std::string_view name : kInstalledProgramFolders) {
    const Fd folder = open_no_links(AT_FDCWD, join_path(layer, name), O_RDONLY | O_DIRECTORY);
    for (const FolderEntry& entry : entries_if_listed(folder.get())) {
      if (words.contains(entry.name) && entry.name != "sudo" && is_word_with(entry.name, "_-+.") &&
          network::find_program(entry.name, plan.launch.command.search_path).empty()) {
        return entry.name;
      }
    }
  }
  return {};
}

}  // namespace

Hints::Hints(const plan::Plan& plan, record::EventSink& record, EventLoop& loop, bool quiet)
    : plan_(plan), record_(record), loop_(loop), quiet_(quiet), start_(just_before_now()) {}

void Hints::add(const record::Event& event) {
  if (event.method == "execute" && executed_.size() < kMostProgramsKept) {
    executed_.emplace(name_of(event.path));
  }
  const bool lacks_rule =
      event.kind != record::Event::Kind::Request && event.fix.starts_with("--allow ");
  if (!lacks_rule) return record_.add(event);
  record::Event refined = event;
  refine(refined);
  record_.add(refined);
}

void Hints::refine(record::Event& event) {
  std::uint16_t port = event.port;
  if (event.kind == record::Event::Kind::Lookup) {
    // After a name such as _http._tcp.HOST, clients other than MongoDB's ask for the host itself.
    if (event.host.starts_with('_') || purpose_of(event.host).is_background) {
      const bool is_needed = event.host.starts_with("_mongodb.");
      event.reason = is_needed ? "only addresses can be looked up" : record::kNeedlessLookup;
      event.fix.clear();
      return;
    }
    port = purpose_of(event.host).port;
  }
  if (port != 0 && !protocol::is_web_port(port)) {
    if (event.port == 0) event.fix = "--allow " + protocol::HostPort{event.host, port}.text();
  } else if (const auto preset = policy::preset_for_host(event.host, plan_.network.rules)) {
    event.fix = "--allow preset:" + *preset;
  }
}

// A name is asked for twice at once, in both address families.
const Hints::Purpose& Hints::purpose_of(const std::string& host) {
  static const Purpose unknown;
  const auto known = purposes_.find(host);
  const bool is_spent = inspections_ >= kMostInspections;
  const EventLoop::Clock::time_point now = EventLoop::Clock::now();
  if (known != purposes_.end() && (is_spent || now - known->second.found < kShortestPause)) {
    return known->second;
  }
  if (is_spent) return unknown;
  ++inspections_;
  const std::vector<std::vector<std::string>> askers =
      activity_ != nullptr ? activity_->resolving_commands() : decltype(askers)();
  std::optional<std::uint16_t> port;
  for (const std::vector<std::string>& command : askers) {
    if (!port) port = port_in_command(command, host);
  }
  for (const auto& [name, value] : inside_) {
    if (!port) port = port_in_text(value, host);
  }
  const bool is_background =
      plan_.run.agent && std::ranges::count(plan_.run.agent->background_hosts, host) > 0 &&
      std::ranges::all_of(askers, [&](const auto& command) { return is_agent(command); });
  return purposes_[host] = {port.value_or(0), is_background, now};
}

// Its program, or an interpreter that runs it.
bool Hints::is_agent(const std::vector<std::string>& command) const {
  const std::string_view program = name_of(plan_.run.agent->program);
  return name_of(command.front()).find(program) != std::string_view::npos ||
         (command.size() > 1 && name_of(command[1]) == program);
}

void Hints::start(sandbox::Activity* activity, host::Environment inside) {
  inside_ = std::move(inside);
  activity_ = activity;
  if (activity_ == nullptr) return;
  next_look_ = loop_.after(kShortestPause, [this] { look(kShortestPause); });
}

void Hints::look(EventLoop::Clock::duration pause) {
  missed_.merge(activity_->take_missed_host_ports());
  const sandbox::PortSet listening = activity_->listening_ports();
  bool has_new = false;
  for (const std::uint16_t port : listening) {
    has_new = ever_listening_.insert(port).second || has_new;
    if (last_listening_.contains(port)) note_server(port);
  }
  last_listening_ = listening;
  pause = std::min<EventLoop::Clock::duration>(pause + pause / 2, kLongestPause);
  next_look_ = loop_.after(has_new ? kShortestPause : pause, [this, pause] { look(pause); });
}

void Hints::note_server(std::uint16_t port) {
  if (published_.contains(port) || servers_.size() == kMostServersNamed ||
      !servers_.insert(port).second) {
    return;
  }
  note_at_once(Error(
      fmt::format("a server in the sandbox listens on port {}, out of the host's reach", port),
      {{"to reach it", fmt::format("--publish {}", port)}}));
}

// A short run does not pay for it. What has changed by then is found by its time.
void Hints::watch_for_host_edits() {
  const workspace::FileMoment now = workspace::current_moment();
  start_of_watch_ = loop_.after(kTimeBeforeWatchingHost, [this, now] {
    try {
      host_edits_.emplace(plan_.locations.project, now, [this](const std::string& path) {
        loop_.post([this, path] { note_host_edit(path); });
      });
    } catch (const Error& error) {
      note(Error(std::string("your edits during the run were not looked for: ") + error.what()));
    }
  });
}

void Hints::note_host_edit(const std::string& path) {
  note_at_once(Error(
      fmt::format("{} changed outside, but a reviewed run works on a copy. It may miss such a "
                  "change or take it for its own uncommitted one, and a server does not reload",
                  shell_quote(relative_to(path, plan_.locations.project))),
      {{"to work side by side", "run without --review"}}));
}

// A server runs until it is stopped, so this cannot wait. An agent draws on the whole screen.
void Hints::note_at_once(const Error& hint) {
  note(hint);
  if (quiet_ || plan_.run.agent) return;
  notices_.say(unsaid_.back());
  unsaid_.pop_back();
}

void Hints::note_variables(bool failed) {
  std::set<std::string> stripped = stripped_variables(plan_, host::host_environment());
  for (const auto& [name, value] : inside_) stripped.erase(name);
  // A program may fall back on a default, and succeed. The search is too slow for every such run.
  if (!failed && !plan_.launch.trace && !plan_.run.agent &&
      !record::is_news(plan_.locations, "stripped",
                       join(std::vector(stripped.begin(), stripped.end()), " "))) {
    return;
  }
  std::vector<std::string> names = variables_in_use(plan_, stripped);
  names.resize(std::min(names.size(), kMostVariablesNamed));
  const bool is_due = failed || plan_.launch.trace ||
                      record::is_news(plan_.locations, "variables", join(names, " "));
  if (names.empty() || !is_due) return;
  std::vector<Fix> fixes;
  fixes.reserve(names.size());
  for (const std::string& name : names) {
    fixes.push_back(agent::judge_name(name) == agent::NameKind::Credential
                        ? Fix{"to use it unseen", fmt::format("--secret {}@HOST", name)}
                        : Fix{"to pass it", "--env " + name});
  }
  note(Error("set on the host and used in this project, but not passed: " + join(names, ", "),
             std::move(fixes)));
}

void Hints::note_programs(const std::set<std::string>& words) {
  const auto* nesting = std::ranges::find_if(
      kNestingPrograms, [&](std::string_view name) { return words.contains(std::string(name)); });
  const bool names_engine =
      words.contains("docker") || words.contains("docker-compose") || words.contains("podman");
  if (names_engine && !plan_.launch.engine && !plan_.launch.gvisor && !plan_.launch.image &&
      plan_.platform == host::Platform::Linux &&
      std::ranges::count(plan_.launch.mounts, plan::Mount::Kind::Socket, &plan::Mount::kind) <=
          (plan_.bridges ? 1 : 0)) {
    note(Error("this sandbox has no container engine", {{"to give it one", "--containers"}}));
  }
  if (nesting != kNestingPrograms.end() && !words.contains("--no-sandbox") &&
      !plan_.launch.locks.nested && !plan_.launch.gvisor) {
    note(Error(fmt::format("{} makes namespaces of its own, which this sandbox refuses", *nesting),
               {{"to permit them", "--nested"}}));
  }
  if (const std::string program = plan_.launch.sudo ? "" : installed_program(plan_, words);
      !program.empty()) {
    note(Error(program + " was installed with sudo, and is there only in a run with it",
               {{"to have it", "--sudo"}}));
  }
}

void Hints::note_covers(const std::set<std::string>& words) {
  const auto names_a_call = [](const std::string& word) {
    return std::ranges::any_of(kReplacingCalls, [&](std::string_view call) {
      return word.substr(word.rfind('.') + 1).starts_with(call);
    });
  };
  const auto& covers = plan_.workspace.guard.covered;
  const auto named = std::ranges::find_if(covers, [&](const plan::GuardSpec::Covered& cover) {
    return cover.path.find("/.git/") == std::string::npos &&
           words.contains(std::string(name_of(cover.path)));
  });
  if (named == covers.end() || std::ranges::none_of(words, names_a_call)) return;
  note(Error(fmt::format("{} is a private copy here, which this program can write but cannot "
                         "replace or remove; mv and rm can",
                         name_of(named->path)),
             {{"to leave it unguarded", "--rw " + shell_quote(named->path)}}));
}

void Hints::note_git_folder() {
  const std::string line = join(plan_.launch.command.words, " ") + " ";
  const auto is_said = [&](std::string_view text) { return line.find(text) != std::string::npos; };
  if (std::ranges::none_of(kWaysToMoveGit, is_said) ||
      !has_entry(join_path(plan_.locations.project, ".git"))) {
    return;
  }
  note(Error("the project's .git is pinned here, and only rm -r of a whole repository removes it",
             {{"to move it, or to remove a worktree's", "do that outside the sandbox"}}));
}

void Hints::note_folder_remotes() {
  for (const std::string& setting : host::present_remotes(plan_.locations)) {
    std::string_view url = std::string_view(setting).substr(setting.find('=') + 1);
    if (url.starts_with("file://")) url.remove_prefix(url.find('/') + 2);
    const std::string folder = resolve(path_from(plan_.locations.project, url)).path;
    const plan::Mount* around = plan::mount_at(plan_.launch.mounts, folder);
    const bool is_shown = around != nullptr && around->kind != plan::Mount::Kind::Home &&
                          around->kind != plan::Mount::Kind::Temporary;
    if (is_shown || !(git::is_git_folder(folder) || has_entry(join_path(folder, ".git")))) continue;
    return note(Error(fmt::format("git's remote {} is outside this sandbox", folder),
                      {{"to fetch from it", "--ro " + shell_quote(folder)},
                       {"to push to it too", "--rw " + shell_quote(folder)}}));
  }
}

void Hints::note(const Error& hint) {
  record_.add({.kind = record::Event::Kind::Hint,
               .reason = hint.what(),
               .fix = hint.fixes().empty() ? "" : hint.fixes().front().action});
  unsaid_.push_back(hint);
}

void Hints::stop() {
  next_look_.cancel();
  start_of_watch_.cancel();
  host_edits_.reset();
  if (activity_ != nullptr) missed_.merge(activity_->take_missed_host_ports());
  if (const auto kept =
          activity_ != nullptr ? keep_temporary_strays(plan_, *activity_, start_) : std::nullopt) {
    note(*kept);
  }
  activity_ = nullptr;
}

void Hints::finish(int exit_status) {
  for (const std::uint16_t port : missed_) {
    if (ever_listening_.contains(port)) continue;  // it was waiting for a server of its own
    record_.add({.kind = record::Event::Kind::Connection,
                 .allowed = false,
                 .host = "localhost",
                 .port = port,
                 .reason = "the host's server there is not the sandbox's",
                 .fix = fmt::format("--allow localhost:{}", port)});
  }
  for (const Error& stray : find_stray_writes(plan_, start_)) note(stray);
  const bool failed = exit_status != 0 && exit_status != kExitSignalBase + SIGINT;
  if (quiet_ && !plan_.launch.trace) return;
  note_variables(failed);
  if (failed && plan_.platform == host::Platform::Linux) {
    executed_.merge(words_of_job(plan_));
    if (!plan_.run.agent) note_programs(executed_);
    note_covers(executed_);
    note_git_folder();
    const auto is_said = [&](const char* word) { return executed_.contains(word); };
    if (is_said("git") && std::ranges::any_of(std::array{"push", "pull", "fetch"}, is_said))
      note_folder_remotes();
  }
}

void Hints::conclude() const {
  if (quiet_) return;
  for (const Error& hint : unsaid_) report(hint);
}

}  // namespace corral::run
