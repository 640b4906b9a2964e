#include "bridge/git_tools.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/rewrite.h"
#include "base/text.h"
#include "bridge/ssh_hosts.h"
#include "bridge/stub.h"
#include "git/config.h"
#include "git/repository.h"
#include "host/git_remotes.h"

namespace corral::bridge {
namespace {

constexpr std::chrono::seconds kGitPatience{30};
constexpr std::size_t kMostRemotes = 64;

// Some signers take only a file, as git gives them.
constexpr const char* kSignInFile =
    R"(file=$1/$$; shift; cat >"$file" && "$@" "$file" </dev/null >&2 && cat "$file.sig"
status=$?; rm -f "$file" "$file.sig"; exit $status)";

std::string quoted_as_by_git(std::string path) {
  replace_all(path, "'", "'\\''");
  replace_all(path, "!", "'\\!'");
  return "'" + path + "'";
}

std::string as_gitdir_pattern(std::string folder) {
  for (const std::string letter : {"\\", "*", "?", "["}) replace_all(folder, letter, "\\" + letter);
  return "gitdir:" + folder;
}

class GitServices {
 public:
  GitServices(const plan::Plan& plan, const HostPrograms& programs, const BridgeFolder& folder,
              plan::HostTools& services)
      : plan_(plan),
        spec_(*plan.bridges),
        programs_(programs),
        folder_(folder),
        services_(services),
        repository_(git::find_repository(plan.locations.project)) {}

  std::vector<Error> add() {
    const std::string listed = ask_git({"config", "--list", "-z"});
    for (const std::string_view entry : split(listed, '\0')) {
      const std::size_t end = entry.find('\n');
      settings_.emplace_back(entry.substr(0, end),
                             end == std::string_view::npos ? "true" : entry.substr(end + 1));
    }
    if (spec_.sign) add_signing(*spec_.sign);
    if (spec_.git_ssh) add_ssh(*spec_.git_ssh);
    folder_.add_file("gitconfig", config_);
    return std::move(notices_);
  }

 private:
  // None of these commands runs a program that a setting names.
  std::string ask_git(std::vector<std::string> words) const {
    const std::string command = words.front();
    if (!repository_.git_folder.empty()) {
      words.insert(words.begin(), "--git-dir=" + repository_.git_folder);
    }
    words.insert(words.begin(), "git");
    const ProgramResult result = programs_.run(words, "", git::kMaxGitFileBytes, kGitPatience);
    if (result.status == 0) return result.output;
    throw Error(fmt::format("git {} failed outside, with status {}", command, result.status),
                {{"to see why", join(words, " ")}});
  }

  // The last value under any of the names, which are in lower case.
  [[nodiscard]] std::string setting(std::initializer_list<std::string_view> names,
                                    std::string value = "") const {
    for (const auto& [name, text] : settings_) {
      if (std::ranges::count(names, name) > 0) value = text;
    }
    return value;
  }

  [[nodiscard]] std::string as_path(const std::string& text) const {
    const host::Locations& locations = plan_.locations;
    return text.starts_with("~/") ? join_path(locations.home, text.substr(2))
                                  : path_from(locations.project, text);
  }

  [[nodiscard]] std::string signer(const std::string& named) const {
    std::string program =
        named.find('/') == std::string::npos ? programs_.find(named) : as_path(named);
    if (program.empty()) {
      throw Error("--sign needs " + named + ", which is not on PATH", {{"fix", "install it"}});
    }
    programs_.refuse_writable("--sign's program",
                              program + "\n" + plan_.locations.home + "/.gnupg");
    return program;
  }

  [[nodiscard]] std::string ssh_key_file() const {
    std::string key = setting({"user.signingkey"});
    if (const std::string command = setting({"gpg.ssh.defaultkeycommand"});
        key.empty() && !command.empty()) {
      programs_.refuse_writable("gpg.ssh.defaultKeyCommand", command);
      key = programs_.run({"/bin/sh", "-c", command}, "", 1 << 20, kGitPatience).output;
      key.resize(std::min(key.size(), key.find('\n')));
    }
    if (key.empty()) {
      throw Error("--sign needs a key, and your git names none",
                  {{"for example", "git config --global user.signingKey ~/.ssh/id_ed25519.pub"}});
    }
    if (!key.starts_with("key::") && !key.starts_with("ssh-")) return as_path(key);
    const std::string path = folder_.private_folder() + "/key.pub";
    store_file(path, key.substr(key.starts_with("key::") ? 5 : 0) + "\n");
    return path;
  }

  [[nodiscard]] std::string gpg_key() const {
    if (std::string key = setting({"user.signingkey"}); !key.empty()) return key;
    const std::string committer = ask_git({"var", "GIT_COMMITTER_IDENT"});
    return committer.substr(0, committer.rfind('>') + 1);
  }

  void add_signing(const policy::Origin& origin) {
    const std::string format = setting({"gpg.format"}, "openpgp");
    std::vector<std::string>& words = services_[std::string(protocol::kSignService)];
    const std::string usual = format == "ssh" ? "ssh-keygen" : format == "x509" ? "gpgsm" : "gpg";
    const std::string key = "gpg." + format + ".program";
    const std::string program = signer(setting({key, usual == "gpg" ? "gpg.program" : ""}, usual));
    if (format == "ssh") {
      make_folders(folder_.private_folder());
      words = {"/bin/sh", "-c", kSignInFile, "sh", folder_.private_folder(), program};
      words.insert(words.end(), {"-Y", "sign", "-n", "git", "-f", ssh_key_file()});
    } else {
      words = {program, "--status-fd=2", "-bsau", gpg_key()};
    }
    // A remembered answer signs just what the user's git does.
    const bool signs_all = origin.source != plan::kSigningAnswer;
    const auto switch_of = [&](std::string_view name) {
      return signs_all ? "true" : setting({name}, "false");
    };
    std::string text;
    for (const git::GitSetting& each : std::vector<git::GitSetting>{
             {"gpg", "", "format", format},
             {"gpg", format, "program", folder_.add_stub("sign", "sign " + usual)},
             {"user", "", "signingkey", std::string(kOutsideKey)},
             {"commit", "", "gpgsign", switch_of("commit.gpgsign")},
             {"tag", "", "forcesignannotated", switch_of("tag.forcesignannotated")},
             {"tag", "", "gpgsign", switch_of("tag.gpgsign")}}) {
      text += git::format_git_setting(each);
    }
    include_in_project(folder_.add_file("signing", text));
  }

  // Not in the repositories that a test suite makes. A review's copy on macOS lies in the state.
  void include_in_project(const std::string& path) {
    const std::string& common = repository_.common_folder;
    std::vector<std::string> folders = {plan_.locations.project + "/",
                                        plan_.locations.project_state + "/reviews/"};
    if (!common.empty()) folders.insert(folders.end(), {common, common + "/"});
    for (const std::string& each : folders) {
      config_ += git::format_git_setting({"includeif", as_gitdir_pattern(each), "path", path});
    }
  }

  // Those whose addresses are all as the user accepted them. Taking a pushurl away is a change too.
  std::vector<std::string> accepted_remotes() {
    const std::vector<std::string> noted = host::noted_remotes(plan_.locations);
    std::map<std::string, std::set<std::string>> addresses;
    for (const auto& [name, value] : settings_) {
      if (name.starts_with("remote.") && (name.ends_with(".url") || name.ends_with(".pushurl"))) {
        addresses[name.substr(7, name.rfind('.') - 7)].insert(fmt::format("{}={}", name, value));
      }
    }
    std::vector<std::string> accepted;
    for (const auto& [remote, present] : addresses) {
      std::set<std::string> before;
      for (const std::string& line : noted) {
        if (line.starts_with("remote." + remote + ".url=") ||
            line.starts_with("remote." + remote + ".pushurl=")) {
          before.insert(line);
        }
      }
      if (before == present && !setting({"remote." + remote + ".url"}).empty()) {
        accepted.push_back(remote);
      } else if (!setting({"remote." + remote + ".url"}).starts_with("http")) {
        notices_.push_back(
            Error(fmt::format("--git-ssh leaves out the remote {}, as a sandbox could have set it",
                              remote),
                  {{"if git remote -v shows what you mean", "corral trust"}}));
      }
    }
    if (accepted.size() > kMostRemotes) throw Error("--git-ssh takes up to 64 remotes");
    return accepted;
  }

  [[nodiscard]] std::vector<std::string> ssh_command() const {
    const host::Environment host = host::host_environment();
    std::string command = setting({"core.sshcommand"});
    if (host.contains("GIT_SSH_COMMAND")) command = host.at("GIT_SSH_COMMAND");
    if (command.empty() && host.contains("GIT_SSH")) command = shell_quote(host.at("GIT_SSH"));
    programs_.refuse_writable("--git-ssh's ssh",
                              command + "\n" + plan_.locations.home + "/.ssh/config");
    if (command.empty()) return {"ssh"};
    return {"/bin/sh", "-c", command + " \"$@\"", "sh"};
  }

  // Nothing unless git reaches it by SSH.
  [[nodiscard]] std::optional<SshRemote> read_remote(const std::string& url) const {
    const bool may_be_ssh = url.find("://") == std::string::npos
                                ? url.find(':') < url.find('/') && url.find("::") == url.npos
                                : url.substr(0, url.find("://")).find("ssh") != url.npos;
    if (!may_be_ssh || url.starts_with('-')) return std::nullopt;
    std::map<std::string, std::string, std::less<>> parts;
    const std::string text = ask_git({"fetch-pack", "--diag-url", url});
    for (const std::string_view line : split(text, '\n')) {
      parts.emplace(line.substr(0, line.find('=')), line.substr(line.find('=') + 1));
    }
    if (parts["Diag: protocol"] != "ssh") return std::nullopt;
    const std::string& port = parts["Diag: port"];
    return SshRemote{parts["Diag: userandhost"], port == "NONE" ? "" : port, parts["Diag: path"]};
  }

  void add_service(const std::vector<std::string>& ssh, const SshRemote& remote,
                   std::string_view service) {
    const std::string command = std::string(service) + quoted_as_by_git(remote.path);
    std::vector<std::string> words = ssh_words(ssh, remote);
    words.push_back(command);
    services_[protocol::git_service(command, remote.destination, remote.port)] = std::move(words);
  }

  // Returns what it grants, in words.
  std::vector<std::string> add_remote(const std::vector<std::string>& ssh, const std::string& name,
                                      bool pushes) {
    std::vector<std::string> granted;
    const std::string urls =
        ask_git({"remote", "get-url", "--all", pushes ? "--push" : "--no-push", "--", name});
    const std::string branches = spec_.branches.empty() ? "" : join(spec_.branches, ", ") + " ";
    for (const std::string_view url : split(urls, '\n')) {
      const std::optional<SshRemote> remote = read_remote(std::string(url));
      if (!remote) continue;
      if (const auto refusal = why_unreachable(plan_, programs_, ssh, *remote)) {
        if (!pushes) notices_.push_back(*refusal);
        continue;
      }
      add_service(ssh, *remote, protocol::kFetchService);
      if (pushes) add_service(ssh, *remote, protocol::kPushService);
      granted.push_back(pushes ? fmt::format("push {}to {}", branches, url)
                               : fmt::format("fetch from {}", url));
    }
    return granted;
  }

  void add_ssh(const policy::Origin& origin) {
    const std::vector<std::string> ssh = ssh_command();
    std::vector<std::string> granted;
    for (const std::string& name : accepted_remotes()) {
      for (const bool pushes : {false, true}) {
        if (pushes && !spec_.branches.empty() && name != "origin") continue;
        for (std::string& text : add_remote(ssh, name, pushes)) granted.push_back(std::move(text));
      }
    }
    if (granted.empty() && origin.layer == policy::Origin::Layer::Flag) {
      if (!notices_.empty()) throw Error(notices_.back());
      throw Error(
          "--git-ssh needs a remote with an SSH address",
          {{"add one, and accept it", "git remote add origin git@HOST:PATH && corral trust"}});
    }
    if (!granted.empty()) notices_.emplace_back("with your ssh, git may " + join(granted, ", "));
    config_ += git::format_git_setting(
        {"core", "", "sshcommand", shell_quote(folder_.add_stub("ssh", "ssh"))});
    config_ += git::format_git_setting({"ssh", "", "variant", "ssh"});
  }

  const plan::Plan& plan_;
  const plan::BridgeSpec& spec_;
  const HostPrograms& programs_;
  const BridgeFolder& folder_;
  plan::HostTools& services_;
  git::Repository repository_;
  std::vector<std::pair<std::string, std::string>> settings_;
  std::string config_;
  std::vector<Error> notices_;
};

}  // namespace

std::vector<Error> add_git_services(const plan::Plan& plan, const HostPrograms& programs,
                                    const BridgeFolder& folder, plan::HostTools& services) {
  return GitServices(plan, programs, folder, services).add();
}

}  // namespace corral::bridge
