#include "plan/system_files.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/address.h"
#include "base/path.h"
#include "base/text.h"

namespace corral::plan {
namespace {

// Codex runs its commands in this one, whatever $SHELL says. It must be one that the sandbox sees.
std::string login_shell(const host::HostFacts& host) {
  std::string shell = host.shell.kind == FileKind::File ? host.shell.path : "";
  for (const std::string_view line : split(host.account.passwd, '\n')) {
    if (line.starts_with(host.account.name + ":") && !host.image)
      shell = line.substr(line.rfind(':') + 1);
  }
  const bool is_usable =
      (shell.starts_with("/bin/") || shell.starts_with("/usr/") ||
       shell.starts_with("/run/current-system/") || shell.starts_with("/nix/")) &&
      shell.ends_with("sh") && shell.find_first_of(":\n") == std::string::npos;
  return is_usable ? shell : "/bin/sh";
}

// ssh and the JVM take the home from here, not from $HOME, and a directory service is out of reach.
std::optional<std::string> passwd_text(const host::HostFacts& host, const Identity& identity) {
  const std::string ids = fmt::format(":x:{}:{}:", identity.uid, identity.gid);
  const std::string home = ":" + host.locations.named_home + ":";
  std::string others;
  for (const std::string_view line : split(host.account.passwd, '\n')) {
    if (!line.starts_with(identity.name + ":")) {
      others.append(line).append("\n");
    } else if (line.find(ids) != std::string::npos && line.find(home) != std::string::npos) {
      return std::nullopt;
    }
  }
  const bool fits = host.locations.named_home.find_first_of(":\n") == std::string::npos;
  return identity.name + ids + (fits ? home : ":/tmp:") + login_shell(host) + "\n" + others;
}

std::optional<std::string> group_text(const host::HostFacts& host, const Identity& identity) {
  const std::string id = fmt::format(":x:{}:", identity.gid);
  if (host.account.group.find(id) != std::string::npos) return std::nullopt;
  return identity.name + id + "\n" + host.account.group;
}

}  // namespace

std::optional<std::string> system_text(std::string_view path, const host::HostFacts& host,
                                       const Identity& identity) {
  const std::string_view name = name_of(path);
  if (name == "passwd") return passwd_text(host, identity);
  if (name == "group") return group_text(host, identity);
  if (name == "hosts") {
    std::string text = fmt::format(
        "127.0.0.1 localhost\n127.0.1.1 {0}\n::1 localhost ip6-localhost {0}\n", kHostName);
    for (const host::LoopbackName& line : host.setup.loopback_names) {
      text += fmt::format("{} {}\n", line.address, line.name);
    }
    return text;
  }
  if (name == "resolv.conf") {
    return fmt::format("nameserver {}\noptions timeout:3 attempts:5\n",
                       IpAddress::v4(kInsideAddress).text());
  }
  return "passwd: files\ngroup: files\nhosts: files dns\nnetworks: files\nprotocols: files\n"
         "services: files\n";
}

void plan_home_files(const host::HostFacts& host, Plan& plan) {
  auto& files = plan.launch.home_files.fresh;
  for (const char* name : {".bash_profile", ".bash_login", ".bash_logout", ".zshenv", ".zlogin",
                           ".zlogout", ".config/fish/config.fish", ".config/git/config",
                           ".config/git/ignore", ".config/git/attributes"}) {
    files[name] = std::nullopt;
  }
  // A login shell's /etc/profile resets PATH, which would lose the toolchains.
  const auto path = plan.launch.command.environment.find("PATH");
  const std::string login = path == plan.launch.command.environment.end()
                                ? ""
                                : "export PATH=" + shell_quote(path->second) + "\n";
  const std::string header = "# corral writes this file afresh at each launch.\n";
  files[".profile"] = files[".zprofile"] = header + login;
  files[".bashrc"] = header + "PS1='(corral) \\w\\$ '\n";
  files[".zshrc"] = header + "PS1='(corral) %~%# '\n";
  files[".gitconfig"] = header + host.git.config;

  std::erase_if(files, [&](const auto& file) { return !is_in_private_home(plan, file.first); });
}

std::string resolved_state(const host::HostFacts& host) {
  const auto state =
      std::ranges::find(host.known, host::KnownPath::Role::OwnState, &host::KnownPath::role);
  return state == host.known.end() ? host.locations.state : state->where.path;
}

std::string resolved_project_state(const host::HostFacts& host) {
  return join_path(resolved_state(host),
                   relative_to(host.locations.project_state, host.locations.state));
}

bool is_in_private_home(const Plan& plan, std::string_view path) {
  const Mount* mount = mount_at(plan.launch.mounts, join_path(plan.locations.home, path));
  return mount != nullptr && mount->path == plan.locations.home &&
         (mount->kind == Mount::Kind::Home || mount->kind == Mount::Kind::Temporary);
}

}  // namespace corral::plan
