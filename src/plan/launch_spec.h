#pragma once

// All that a back end needs to build a sandbox and start its command. It holds no secret.

#include <sys/types.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/resolved_path.h"
#include "host/engine_facts.h"
#include "host/environment.h"
#include "host/locations.h"
#include "plan/gvisor.h"
#include "plan/limits.h"
#include "plan/seatbelt/spec.h"
#include "plan/staging.h"
#include "plan/sudo.h"

namespace corral::plan {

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
    Image,        // an entry at the top of the image, under --image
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
  // Under `nested`. The kernel keeps a cover in place only for a process whose own mount namespace
  // has it, so this is false if a rule depends on one.
  bool may_mount = false;
  bool holds_gvisor =
      false;             // which makes namespaces, and connects to no Unix socket for the command
  bool preloads = true;  // corral's libraries load into the system's programs
  bool has_other_listener = false;  // so no call can wait for the supervisor

  // Without Landlock's right, the supervisor checks Unix sockets. If it cannot, there are none.
  [[nodiscard]] bool needs_socket_lock() const { return !landlock_sockets && !holds_gvisor; }
  [[nodiscard]] bool checks_sockets() const { return needs_socket_lock() && !has_other_listener; }
  [[nodiscard]] bool bars_sockets() const { return needs_socket_lock() && has_other_listener; }
};

struct CommandSpec {
  std::vector<std::string> words;
  host::Environment environment;
  std::string search_path;
  std::string start_folder;
};

// By their place in the private home.
struct HomeFiles {
  // Put back at each launch, or removed if they have no text.
  std::map<std::string, std::optional<std::string>> fresh;
  std::map<std::string, std::string> first;
  // Put in place, or removed, only when their text differs from the last launch's.
  std::map<std::string, std::optional<std::string>> carried;
  std::map<std::string, std::string> outdated;  // removed if they hold just that text
};

// The paths of the user's own rules, for the covers of named pipes and set-id programs.
struct NamedGrants {
  std::set<std::string> all;
  std::set<std::string> read_only;
};

// --containers. See sandbox/linux/engine/engine.h.
struct EngineSpec {
  host::SubordinateIds ids;
  std::string podman;
  std::string crun;
  std::string stores;                                  // the folder of the project's
  SudoSpec::Installs fate = SudoSpec::Installs::Kept;  // of images, containers and volumes
};

struct LaunchSpec {
  host::Locations locations;
  Identity identity;
  Locks locks;
  std::vector<Mount> mounts;  // in path_order
  NamedGrants named_grants;
  HomeFiles home_files;
  std::vector<StagedFolder> staged;  // under --review: the project first, and the home last
  std::optional<SudoSpec> sudo;
  std::optional<GvisorSpec> gvisor;
  std::optional<EngineSpec> engine;
  std::optional<std::string> image;  // the folder of its files; empty if it is not fetched yet
  SeatbeltSpec seatbelt;
  Limits limits;
  CommandSpec command;
  bool trace = false;
  bool leads_out = false;  // a rule or --ask may let a connection leave
  bool covers_new_files = false;
};

// The innermost mount around a path, or nothing.
const Mount* mount_at(const std::vector<Mount>& mounts, std::string_view path);

// In its order, and in place of any that has its path.
void put_mount(LaunchSpec& spec, Mount mount);

// The host's files and folders that the command can change.
std::vector<std::string> writable_grants(const LaunchSpec& spec);

inline constexpr std::string_view kHostName = "corral";

}  // namespace corral::plan
