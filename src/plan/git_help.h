#pragma once

// git, and the usual tools for files, get a library that lets them work on covered and denied
// files. A small launcher takes each program's place, and starts the real one from kHelpFolder.

namespace corral::host {
struct HostFacts;
}  // namespace corral::host

namespace corral::policy {
struct Policy;
}  // namespace corral::policy

namespace corral::plan {

struct Plan;

inline constexpr const char* kGuardFolder = "/run/corral/guard";
inline constexpr const char* kLinkedCopies = "/run/corral/links";

inline constexpr const char* kHelpFolder = "/run/corral/git";
inline constexpr const char* kHelpLauncher = "/run/corral/git/launcher";
inline constexpr const char* kHelpLibrary = "/run/corral/git/library.so";
// Under --sudo a package may replace the programs, and under --nested another sandbox may show them
// without kHelpFolder. So there, and for a git that is not the system's, the launchers lie in this
// folder, at the start of PATH.
inline constexpr const char* kHelpPathFolder = "/run/corral/git/bin";
// A real program's name is the launcher's path, with this for each slash.
inline constexpr char kHelpSeparator = '+';

// Once the guard and the environment are planned.
void plan_git_help(const policy::Policy& policy, const host::HostFacts& host, Plan& plan);

}  // namespace corral::plan
