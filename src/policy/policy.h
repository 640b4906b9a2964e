#pragma once

// What the user asked for, after layering. Nothing changes it from here on.

#include <chrono>
#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/secret_text.h"
#include "policy/network.h"
#include "policy/origin.h"
#include "policy/repository.h"

namespace corral::policy {

// From the most open to the strictest. DenyWrite only takes away: it never makes a path visible.
enum class Access { ReadWrite, ReadOnly, DenyWrite, Deny };

struct FileRule {
  Access access = Access::Deny;
  std::string path;  // absolute and normalised; for a glob, the folder before its first wildcard
  std::string glob;  // relative to `path`; empty for a plain path
  Origin origin;
  std::string written;  // as the user typed it; empty for a rule that corral derives
};

struct FilePolicy {
  std::vector<FileRule> rules;
  // Set when the project's default grant is gone: by `mounts`, or by `base: none`.
  std::optional<Origin> project_replaced;
  // The first of `mounts`: where a command starts if the current folder is not granted.
  std::optional<Setting<std::string>> start_folder;
};

struct EnvPolicy {
  std::vector<Setting<std::string>> pass;  // names and globs, the defaults among them
  std::map<std::string, Setting<std::string>> set;
  std::vector<Setting<std::string>> withheld;  // names that no glob passes
  std::optional<Origin> whole_list;            // `allow`: the defaults are not in `pass`
};

// A limit that is not set here gets its default, or none, in the plan.
struct Resources {
  std::optional<Setting<std::chrono::milliseconds>> cpu;
  std::optional<Setting<std::uint32_t>> cpus;
  std::optional<Setting<std::uint64_t>> memory;
  std::optional<Setting<std::uint32_t>> max_fds;
  std::optional<Setting<std::uint32_t>> max_pids;
  std::optional<Setting<std::uint64_t>> disk;
  std::optional<Setting<std::uint64_t>> disk_reserve;  // to be left free; 0: nothing
  std::optional<Setting<std::chrono::milliseconds>> timeout;
};

// Without `disk_reserve`, a run leaves a twentieth of each file system free, up to these amounts.
inline constexpr std::uint64_t kReservedFraction = 20;
inline constexpr std::uint64_t kMostReservedBytes = 1 << 30;
inline constexpr std::uint64_t kMostReservedFiles = 65'536;

struct PackagePolicy {
  std::optional<Setting<bool>> scripts;
  std::optional<Setting<std::chrono::seconds>> min_age;  // 0: none
};

// A port on the host's loopback, and the port in the sandbox that it leads to.
struct PortMapping {
  std::uint16_t host = 0;  // 0: a free one
  std::uint16_t inside = 0;

  [[nodiscard]] std::string text() const;  // "3000" or "5174:5173"
  auto operator<=>(const PortMapping&) const = default;
};

PortMapping parse_port_mapping(std::string_view text, const Origin& origin);

enum class Isolation { Default, Standard, Strict, Network };
enum class Workspace { Live, Review, ReadOnly };
enum class ScanMode { Off, Warn, Mask, Hide, Refuse };
enum class Runtime { Native, Gvisor };

// A placeholder stands for the value inside; the gateway swaps it on the way to `hosts`.
struct Secret {
  enum class Source { Variable, File, Command };
  // What the source holds: a token, keys that sign each request, or a login that earns tokens.
  enum class Form { Token, AwsKeys, GoogleLogin, AzureLogin };

  std::string name;
  std::vector<NetworkRule> hosts;
  Source source = Source::Variable;
  // The variable's name, the command, or the file's path and perhaps a field in it.
  std::vector<std::string> words;
  bool optional = false;  // an agent's key: left out if the variable is not set
  Origin origin;

  // The rest is for those that corral finds in the user's settings.
  Form form = Form::Token;
  std::optional<SecretText> value;                // already picked out of the source
  std::map<std::string, SecretText> environment;  // added to the command's
  std::chrono::seconds lifetime{};                // after which it is read again; 0: none
  bool on_demand = false;                         // not read until a request needs it
  bool plain_http = false;                        // may go without TLS to a private address
};

struct AgentProfile;

// From profiles/agents. Its hosts and variables are already in the policy's own lists.
struct Agent {
  std::string name;
  std::vector<NetworkRule> hosts;
  std::vector<std::string> arguments;  // put before the user's own
  std::shared_ptr<const AgentProfile> profile;
  std::optional<Origin> skip_permissions;
  std::optional<Setting<std::string>> settings;  // in place of the user's usual file
  Origin origin;
};

// Something about a policy that the user is told at launch.
struct Remark {
  std::string text;
  bool weakens = false;  // shown even with --quiet
};

// The values of the keys in policy/key_table.cpp: those of one layer, or of all layers merged.
struct KeyValues {
  Setting<Isolation> isolation;
  Setting<Workspace> workspace;
  std::optional<Setting<ScanMode>> scan;  // unset: an agent gets Mask
  FilePolicy fs;
  NetworkPolicy network;
  EnvPolicy env;
  Resources resources;
  PackagePolicy packages;
  std::optional<Setting<std::string>> shell;
  std::vector<Setting<std::string>> sockets;  // absolute
  std::vector<Setting<std::string>> devices;  // absolute
  Setting<bool> gpu;
  Setting<bool> nested;
  Setting<bool> sudo;
  Setting<Runtime> runtime;
  Setting<bool> containers;
  std::optional<Setting<std::string>> image;  // as policy/keys_image.h spells it
  std::vector<Secret> secrets;
  std::vector<Setting<PortMapping>> publish;
  std::vector<Setting<std::uint16_t>> local_ports;
  std::vector<Setting<std::string>> macos_services;
  Setting<bool> ask;
  Setting<bool> trace;
  GithubSettings github;
  Setting<bool> sign;
  Setting<bool> git_ssh;
  Setting<bool> desktop{true};
  std::vector<Setting<std::string>> mcp;  // NAME, or NAME@HOST
  Setting<bool> audit;

  std::map<std::string, Setting<std::string>, std::less<>> written;  // each key given, and its text
  std::vector<Remark> remarks;
};

// What `image` has led to in the store.
struct StoredImage {
  std::string digest;  // "sha256:..."
  std::map<std::string, std::string> environment;
  std::string set_up;  // a dev container's commands, as a script that ends by executing "$@"
};

struct Policy : KeyValues {
  std::optional<StoredImage> stored_image;
  std::optional<Agent> agent;
  std::optional<RepositoryGrant> repository;  // from --repo or --branch
  std::vector<std::string> files;  // every file that was read, absolute: a sandbox may write none
  std::shared_ptr<const Floor> floor;  // the machine's, if it has one
};

}  // namespace corral::policy
