#pragma once

// Everything that compiling a plan needs to know about the host.

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "base/resolved_path.h"
#include "host/agent_facts.h"
#include "host/environment.h"
#include "host/helped_programs.h"
#include "host/limit_facts.h"
#include "host/locations.h"
#include "host/setup_facts.h"
#include "host/sudo_facts.h"
#include "policy/policy.h"

namespace corral::host {

enum class Platform : std::uint8_t { Linux, Macos };

struct MacFacts {
  std::vector<std::string> rule_folders;    // where each rule's `path` leads, in the policy's order
  std::vector<std::string> future_guarded;  // guarded names that nothing has yet
};

struct Account {
  uid_t uid = 0;
  gid_t gid = 0;
  std::string name;
  std::string passwd;  // the text of /etc/passwd
  std::string group;   // and of /etc/group
};

struct KernelFacts {
  int landlock_abi = 0;  // 0: no Landlock
  bool landlock_sockets = false;
  bool id_mapping = false;          // for root: every grant can be mounted with its owner mapped
  bool has_other_listener = false;  // of seccomp, and the kernel allows a process only one
};

// A path that corral has a rule for without being told.
struct KnownPath {
  enum class Role {
    System,
    SystemText,  // a file that the sandbox has its own version of
    SystemCopy,  // one that it needs to own, as `text`
    Toolchain,
    Repository,  // the git folder of a linked worktree or a submodule
    Guarded,
    GitConfig,  // guarded too, but harmless settings are saved for the command
    Settings,   // read by this launch, though its name is not a guarded one
    Credential,
    RootOnly,      // only root may read it
    RootWritable,  // a kernel setting
    Device,
    Gpu,
    OwnFile,  // corral's programs and settings
    OwnState,
  };

  Role role = Role::System;
  ResolvedPath where;
  std::string text;
};

struct GitSettings {
  std::string config;
  std::string ignore;
  std::vector<std::string> includes;      // absolute
  std::vector<std::string> hook_folders;  // perhaps relative to a work tree
};

// A part of the user's set-up that changes behaviour and is not carried into the sandbox.
struct LeftBehind {
  std::string what;
  std::string fix;  // the flag that brings it along, if there is one
};

struct BridgeFacts;
struct EngineFacts;
struct ImageFacts;

struct HostFacts {
  Locations locations;
  Account account;
  KernelFacts kernel;
  LimitFacts limits;
  Environment environment;
  GitSettings git;
  SetupFacts setup;
  SudoFacts sudo;
  AgentFacts agent;
  std::shared_ptr<BridgeFacts> bridges;  // null unless the run has a bridge
  std::shared_ptr<EngineFacts> engine;   // and these, unless it has containers or an image
  std::shared_ptr<ImageFacts> image;

  // In the order of the policy's lists.
  std::vector<std::vector<ResolvedPath>> rule_paths;
  std::vector<ResolvedPath> sockets;
  std::vector<ResolvedPath> devices;

  std::vector<KnownPath> known;
  std::vector<HelpedProgram> helped_programs;  // see plan/git_help.h
  std::vector<std::string> head_logs;          // the reflogs of the project and its submodules
  std::vector<std::string> other_work_trees;   // of the project's repository
  ResolvedPath home;
  ResolvedPath start_folder;
  ResolvedPath shell;
  ResolvedPath runsc;
  std::vector<std::string> once_writable;  // what earlier sandboxes could write
  std::vector<std::string> notices;
  std::vector<LeftBehind> left_behind;

  Platform platform = Platform::Linux;
  MacFacts mac;
};

}  // namespace corral::host
