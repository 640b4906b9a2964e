#pragma once

// Everything about a run, as data. `run`, `explain` and `verify` all work from this.

#include <sys/types.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plan/guard.h"
#include "plan/gvisor.h"
#include "plan/host_facts.h"
#include "plan/scan.h"
#include "plan/staging.h"
#include "policy/policy.h"

namespace corral {

// One step in building the sandbox's root.
struct Mount {
  enum class Kind {
    Host,       // the host's file or folder, at the same path, or its staged copy at `source`
    Device,     // the same, for a device
    Socket,     // the same, for a socket that may be connected to
    Home,       // the private home, kept at `source`
    Temporary,  // gone with the run
    Text,       // a read-only file that holds `source`
    Link,       // a symbolic link to `source`
    Processes,
    Terminals,
    Installable,  // a system folder with a writable layer, under --sudo
    // Covers go over whatever is there, and again if the host replaces it.
    Hide,
    Freeze,  // read-only
    Pin,     // cannot be renamed or removed, so that what it leads to stays where the rules look
  };

  Kind kind = Kind::Host;
  std::string path;
  FileKind shape = FileKind::Folder;
  bool writable = false;
  std::string source;
  bool map_owner = false;  // under Identity::Mode::Mapped, its owner's files are the command's

  [[nodiscard]] bool is_cover() const { return kind >= Kind::Hide; }
  bool operator==(const Mount&) const = default;
};

// Puts a folder just before what it holds.
bool path_order(std::string_view left, std::string_view right);

struct Identity {
  enum class Mode {
    Same,      // an ordinary user keeps their ids
    Mapped,    // root launched: the command has an unprivileged id on the host too
    HostRoot,  // root launched on a file system without id-mapping
  };

  Mode mode = Mode::Same;
  uid_t uid = 0;  // as seen inside
  gid_t gid = 0;
  std::string name;
};

struct Locks {
  int landlock_abi = 0;           // 0: left out
  bool landlock_sockets = false;  // else the supervisor checks each socket address
  bool nested = false;
  bool holds_gvisor =
      false;  // which makes namespaces, and connects to no Unix socket for the command

  [[nodiscard]] bool checks_sockets() const { return !landlock_sockets && !holds_gvisor; }
};

// What `explain` shows of a rule.
struct Row {
  std::string area;  // "fs", "env", ...
  std::string rule;
  std::string subject;
  Origin origin;
  std::string mechanism;
  std::vector<std::string> paths;  // of the mounts that a rule on files led to
};

struct Notice {
  std::string text;
  bool weakens = false;  // shown even with --quiet
};

struct Plan {
  Places places;
  Identity identity;
  Locks locks;
  Platform platform = Platform::Linux;
  SeatbeltPlan seatbelt;
  std::vector<Mount> mounts;  // in path_order
  // In the private home. Fresh ones are put back at each launch, or removed if they have no text.
  std::map<std::string, std::optional<std::string>> fresh_home_files;
  std::map<std::string, std::string> first_home_files;
  // Carried ones are put in place, or removed, only when their text differs from the last launch's.
  std::map<std::string, std::optional<std::string>> carried_home_files;
  std::map<std::string, std::string> outdated_home_files;  // removed if they hold just that text
  std::vector<std::string> own_folders;  // corral's, to be made on the host before the launch
  std::map<std::string, std::string> state_notes;  // and files of its own, by absolute path
  GuardPlan guard;
  ScanPlan scan;
  std::vector<StagedFolder> staged;  // under --review: the project first, and the home last
  std::optional<SudoPlan> sudo;
  std::optional<GvisorPlan> gvisor;
  NetworkPlan network;
  Limits limits;
  Environment environment;
  std::vector<std::string> command;
  std::shared_ptr<const AgentProfile> agent;
  std::string search_path;
  std::string start_folder;
  bool trace = false;
  std::string run_name;  // from --name, or empty
  bool records_output = false;

  std::vector<Row> rows;
  std::vector<Notice> notices;
  std::vector<LeftBehind> left_behind;
  std::vector<std::string> known_gaps;  // windows that the mechanisms leave
};

// Pure. Throws if this host cannot enforce the policy. An empty command means the shell.
Plan compile(const Policy& policy, const HostFacts& host, std::vector<std::string> command);

void provide(Plan& plan, const Provisions& provisions);

// The innermost mount around a path, or nothing.
const Mount* mount_at(const std::vector<Mount>& mounts, std::string_view path);

// In its order, and in place of any that has its path.
void put_mount(Plan& plan, Mount mount);

// The host's files and folders that the command can change.
std::vector<std::string> writable_grants(const Plan& plan);

inline constexpr std::string_view kHostName = "corral";

}  // namespace corral
