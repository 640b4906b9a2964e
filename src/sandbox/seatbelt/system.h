// What the launcher needs of macOS. The tests have a stand-in for it on Linux.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/address.h"

namespace corral::sandbox {

// Confines this process and all that it starts. Throws if the profile is not accepted.
void apply_profile(const std::string& profile,
                   const std::map<std::string, std::string>& parameters);

// Those of this user.
std::vector<pid_t> list_processes();

// Whether the process lives and is confined by the profile of the run with this folder. A process
// can leave its parent, group and session, but not its profile.
bool is_in_run(pid_t process, const std::string& run_folder);

// Of its program, as `ps -c` shows it. Empty if it has gone.
std::string process_name(pid_t process);

struct ProcessUse {
  std::uint64_t started = 0;  // with the pid, it names one process for good
  std::uint64_t memory = 0;
  std::uint32_t threads = 1;
  std::chrono::microseconds cpu{};
  std::chrono::microseconds reaped_cpu{};  // of the children that it has waited for
  std::uint64_t written = 0;               // bytes, to any disk
};
std::optional<ProcessUse> process_use(pid_t process);

struct TcpSocket {
  Endpoint local;
  Endpoint remote;
  bool listens = false;
};
std::vector<TcpSocket> tcp_sockets_of(pid_t process);

// A program that prints each denial that carries the tag as a line of JSON. Empty if there is none.
std::vector<std::string> denial_log_command(const std::string& tag);

}  // namespace corral::sandbox
