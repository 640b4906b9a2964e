#include "host/survey.h"

#include <fmt/format.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/lists.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "host/engine_facts.h"
#include "host/environment.h"
#include "host/expand_glob.h"
#include "host/find_runsc.h"
#include "host/git_settings.h"
#include "host/guard_list.h"
#include "host/guards.h"
#include "host/limit_facts.h"
#include "host/mac_facts.h"
#include "host/platform.h"
#include "host/sudo_facts.h"
#include "host/system_parts.h"
#include "host/toolchains.h"
#include "host/writable_history.h"

namespace corral::host {
namespace {

constexpr std::size_t kMaxAccountFileBytes = 16 << 20;

Account find_account() {
  Account account{geteuid(), getegid()};
  account.passwd = read_file("/etc/passwd", kMaxAccountFileBytes).value_or("");
  account.group = read_file("/etc/group", kMaxAccountFileBytes).value_or("");
  // getpwuid loads libraries, so it is asked only about users from a directory service.
  const std::string id = fmt::format(":x:{}:", account.uid);
  for (const std::string_view line : split(account.passwd, '\n')) {
    const std::string_view name = line.substr(0, line.find(':'));
    if (account.name.empty() && line.substr(name.size()).starts_with(id)) account.name = name;
  }
  if (account.name.empty()) {
    const passwd* entry = getpwuid(account.uid);
    account.name = entry != nullptr ? entry->pw_name : "user";
  }
  return account;
}

// The sandbox has its own / and /run, so a grant of either is a grant of each entry.
void spread(const std::string& folder, std::vector<ResolvedPath>& paths) {
  for (const auto& entry : entries_of(AT_FDCWD, folder)) {
    const std::string path = join_path(folder, entry.name);
    if (path == "/run") {
      spread(path, paths);
    } else if (path != "/run/corral") {
      paths.push_back(resolve(path));
    }
  }
}

std::vector<ResolvedPath> find_rule_paths(const policy::FileRule& rule) {
  const bool grants = rule.access <= policy::Access::ReadOnly;
  if (!rule.glob.empty()) {
    return expand_glob(rule.path, rule.glob, grants ? GlobUse::Grant : GlobUse::Cover);
  }
  if (!grants || (rule.path != "/" && rule.path != "/run")) return {resolve(rule.path)};
  std::vector<ResolvedPath> paths;
  spread(rule.path, paths);
  return paths;
}

// Root's files seem to be nobody's in a user namespace, and ssh refuses to include such a file.
void copy_ssh_includes(HostFacts& host) {
  std::vector<std::string> paths = {"/etc/crypto-policies/back-ends/openssh.config"};
  const std::string folder = "/etc/ssh/ssh_config.d";
  for (const auto& entry : entries_of(AT_FDCWD, folder)) {
    paths.push_back(join_path(folder, entry.name));
  }
  // NixOS names files in its store.
  const std::string config = read_file("/etc/ssh/ssh_config", kMaxAccountFileBytes).value_or("");
  for (const std::string_view line : split(config, '\n')) {
    const std::vector<std::string_view> words = split(trim(line), ' ');
    if (words.size() == 2 && lowercase(words[0]) == "include" && words[1].starts_with('/'))
      paths.emplace_back(words[1]);
  }
  for (const std::string& path : paths) {
    struct stat status {};
    if (stat(path.c_str(), &status) < 0 || (status.st_mode & S_IROTH) == 0) continue;
    if (auto text = read_file(path, kMaxAccountFileBytes)) {
      const std::string place =
          join_path(resolve(std::string(parent_of(path))).path, name_of(path));
      host.known.push_back(
          {KnownPath::Role::SystemCopy, {place, FileKind::File}, std::move(*text)});
    }
  }
}

void find_system(HostFacts& host) {
  for (const std::string_view path : built_in_list("system")) {
    ResolvedPath where = resolve(std::string(path));
    if (where.kind != FileKind::Missing && !where.blocked) {
      host.known.push_back({KnownPath::Role::System, std::move(where)});
    }
  }
  for (const char* name : {"resolv.conf", "hosts", "nsswitch.conf", "passwd", "group"}) {
    const std::string path = join_path("/etc", name);
    struct stat status {};
    if (lstat(path.c_str(), &status) == 0) {
      host.known.push_back({KnownPath::Role::SystemText, {path, FileKind::File}});
    }
  }
  copy_ssh_includes(host);
  find_basic_devices(host.known);
}

void find_own_files(const policy::Policy& policy, HostFacts& host) {
  const Locations& locations = host.locations;
  const auto add = [&](KnownPath::Role role, const std::string& path) {
    host.known.push_back({role, resolve(path)});
  };
  const std::string invoked = own_program_as_invoked();
  ResolvedPath program =
      resolve(invoked.starts_with('/') ? invoked : join_path(locations.current, invoked));
  if (program.path != locations.program) program = resolve(locations.program);
  host.known.push_back({KnownPath::Role::OwnFile, std::move(program)});
  add(KnownPath::Role::OwnFile, std::string(parent_of(locations.gateway)));
  add(KnownPath::Role::OwnFile, locations.config);
  add(KnownPath::Role::OwnState, locations.state);
  // A later run may be started without the XDG variables.
  const std::string usual_config = join_path(locations.home, ".config/corral");
  const std::string usual_state = join_path(locations.home, ".local/state/corral");
  if (usual_config != locations.config) add(KnownPath::Role::OwnFile, usual_config);
  if (usual_state != locations.state) add(KnownPath::Role::OwnState, usual_state);
  for (const std::string& file : policy.files) {
    const bool is_listed = parent_of(file) == locations.project && is_policy_name(name_of(file));
    if (!is_listed || read_link(file)) add(KnownPath::Role::Settings, file);
  }
  for (const policy::TokenSource& token : policy.github.tokens) {
    if (!token.key_file.empty()) add(KnownPath::Role::Credential, token.key_file);
  }
  for (const policy::Secret& secret : policy.secrets) {
    if (secret.source == policy::Secret::Source::File)
      add(KnownPath::Role::Credential, secret.words.at(0));
  }
}

void find_project_files(const policy::Policy& policy, HostFacts& host) {
  const Locations& locations = host.locations;
  const git::Repository repository = git::find_repository(locations.project);
  for (const std::string& folder : {repository.common_folder, repository.git_folder}) {
    if (!folder.empty() && !is_within(folder, locations.project) &&
        !is_within(locations.home, locations.project)) {
      host.known.push_back({KnownPath::Role::Repository, {folder, FileKind::Folder}});
    }
  }
  if (!repository.unproven.empty()) {
    host.notices.push_back(
        fmt::format(".git names {}, which does not point back here; if it is yours: --rw {}",
                    repository.unproven, shell_quote(repository.unproven)));
  }
  if (!locations.doubted_repository.empty()) {
    host.notices.push_back(
        fmt::format("{} became a repository after a sandbox could write it, so only this folder is "
                    "the project; to accept it, start corral there once",
                    locations.doubted_repository));
  }
  host.git = read_git_settings(locations);
  const auto guard = [&](const std::string& folder, const git::Repository& its_own) {
    find_guarded_in_folder(folder, its_own, locations.home, host.git, host.known);
  };
  guard(locations.project, repository);
  if (!repository.git_folder.empty()) host.head_logs = git::find_head_logs(repository.git_folder);
  find_guarded_in_home(locations.home, host.known);

  for (std::size_t index = 0; index < policy.fs.rules.size(); ++index) {
    if (policy.fs.rules[index].access != policy::Access::ReadWrite) continue;
    for (const ResolvedPath& where : host.rule_paths[index]) {
      if (where.kind == FileKind::Folder && !where.blocked && where.path != locations.project) {
        guard(where.path, git::find_repository(where.path));
      }
    }
  }
}

void find_named_paths(const policy::Policy& policy, HostFacts& host) {
  for (const policy::FileRule& rule : policy.fs.rules)
    host.rule_paths.push_back(find_rule_paths(rule));
  for (const auto& socket : policy.sockets) host.sockets.push_back(resolve(socket.value));
  for (const auto& device : policy.devices) host.devices.push_back(resolve(device.value));
  if (policy.fs.start_folder) host.start_folder = resolve(policy.fs.start_folder->value);
  if (policy.gpu.value && !find_gpus(host.known)) {
    throw Error(policy.gpu.origin.text() + ": this machine shows no GPU in /dev",
                {{"load its driver, or name the device", "--device PATH"}});
  }
}

std::string variable(const HostFacts& host, const std::string& name) {
  const auto found = host.environment.find(name);
  return found == host.environment.end() ? "" : found->second;
}

ResolvedPath find_shell(const policy::Policy& policy, const HostFacts& host) {
  const std::string shell = policy.shell ? policy.shell->value : variable(host, "SHELL");
  if (shell.empty()) return {};
  if (shell.starts_with('/')) return resolve(shell);
  const std::string search_path = variable(host, "PATH");
  for (const std::string_view folder : split(search_path, ':')) {
    ResolvedPath found = resolve(join_path(folder, shell));
    if (found.kind == FileKind::File) return found;
  }
  return {shell};
}

}  // namespace

HostFacts survey(const policy::Policy& policy, const Locations& locations,
                 const std::vector<std::string>& command, Platform platform,
                 const SetupSurvey& add_setup) {
  HostFacts host{locations, find_account(), find_kernel_facts(), find_limit_facts(),
                 host_environment()};
  host.home = resolve(locations.named_home);
  host.shell = find_shell(policy, host);
  host.sudo = find_sudo_facts(policy.sudo.value);
  host.once_writable = read_writable_history(locations.state);
  find_system(host);
  if (policy.sudo.value && !policy.image) find_system_parts(host);
  if (!policy.image) find_toolchains(host, command.empty() ? "" : command.front());
  if (policy.containers.value)
    host.engine = std::make_shared<EngineFacts>(find_engine(host.environment));
  if (policy.runtime.value == policy::Runtime::Gvisor) find_runsc(variable(host, "PATH"), host);
  find_named_paths(policy, host);
  find_project_files(policy, host);
  if (add_setup) add_setup(host);
  find_own_files(policy, host);
  if (platform == Platform::Macos) recast_for_macos(policy, host);
  return host;
}

}  // namespace corral::host
