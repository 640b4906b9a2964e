#include "sandbox/seatbelt/system.h"

#include <libproc.h>
#include <mach/mach_time.h>
#include <netinet/in.h>
#include <sys/proc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/macos/sandbox_calls.h"
#include "base/path.h"
#include "sandbox/seatbelt/run_folder.h"

namespace corral::sandbox {
namespace {

// `fill` gives the bytes that it wrote, or with no buffer the bytes that it would.
template <typename Item, typename Fill>
std::vector<Item> list_from_libproc(Fill fill) {
  constexpr std::size_t kRoomToGrow = 64;
  std::vector<Item> items(std::max(fill(nullptr, 0), 0) / sizeof(Item) + kRoomToGrow);
  const int bytes = fill(items.data(), static_cast<int>(items.size() * sizeof(Item)));
  items.resize(std::max(bytes, 0) / sizeof(Item));
  return items;
}

// 0: allowed, 1: denied, -1: no such process.
int ask_seatbelt(pid_t process, const std::string& path) {
  return sandbox_check(process, "file-read-data", kSandboxFilterPath | SANDBOX_CHECK_NO_REPORT,
                       path.c_str());
}

// On arm64 a tick is not a nanosecond.
std::chrono::microseconds from_ticks(std::uint64_t ticks) {
  mach_timebase_info_data_t base{1, 1};
  mach_timebase_info(&base);
  return std::chrono::microseconds(ticks / 1000 * base.numer / base.denom);
}

template <typename Address>
Endpoint as_endpoint(const in_sockinfo& socket, const Address& address, int port) {
  Endpoint endpoint{.port = ntohs(static_cast<std::uint16_t>(port))};
  if ((socket.insi_vflag & INI_IPV4) != 0) {
    endpoint.address = IpAddress::v4(ntohl(address.ina_46.i46a_addr4.s_addr));
  } else {
    std::memcpy(endpoint.address.bytes.data(), &address.ina_6, sizeof address.ina_6);
  }
  return endpoint;
}

}  // namespace

void apply_profile(const std::string& profile,
                   const std::map<std::string, std::string>& parameters) {
  enter_seatbelt(profile, parameters);
}

std::vector<pid_t> list_processes() {
  std::vector<pid_t> processes = list_from_libproc<pid_t>(
      [](void* buffer, int size) { return proc_listpids(PROC_UID_ONLY, geteuid(), buffer, size); });
  std::erase(processes, 0);
  return processes;
}

// No other profile tells these two files apart, and a process without one may read both.
bool is_in_run(pid_t process, const std::string& run_folder) {
  proc_bsdshortinfo status{};
  return ask_seatbelt(process, join_path(run_folder, kRunDecoy)) > 0 &&
         ask_seatbelt(process, join_path(run_folder, kRunMark)) == 0 &&
         proc_pidinfo(process, PROC_PIDT_SHORTBSDINFO, 0, &status, sizeof status) > 0 &&
         status.pbsi_status != SZOMB;
}

std::string process_name(pid_t process) {
  proc_bsdshortinfo status{};
  if (proc_pidinfo(process, PROC_PIDT_SHORTBSDINFO, 0, &status, sizeof status) <= 0) return "";
  return {status.pbsi_comm, strnlen(status.pbsi_comm, sizeof status.pbsi_comm)};
}

std::optional<ProcessUse> process_use(pid_t process) {
  rusage_info_v4 usage{};
  proc_taskinfo task{};
  if (proc_pid_rusage(process, RUSAGE_INFO_V4, reinterpret_cast<rusage_info_t*>(&usage)) < 0 ||
      proc_pidinfo(process, PROC_PIDTASKINFO, 0, &task, sizeof task) <= 0) {
    return std::nullopt;
  }
  return ProcessUse{usage.ri_proc_start_abstime,
                    usage.ri_phys_footprint,
                    static_cast<std::uint32_t>(task.pti_threadnum),
                    from_ticks(usage.ri_user_time + usage.ri_system_time),
                    from_ticks(usage.ri_child_user_time + usage.ri_child_system_time),
                    std::max(usage.ri_logical_writes, usage.ri_diskio_byteswritten)};
}

std::vector<TcpSocket> tcp_sockets_of(pid_t process) {
  const auto descriptors = list_from_libproc<proc_fdinfo>([&](void* buffer, int size) {
    return proc_pidinfo(process, PROC_PIDLISTFDS, 0, buffer, size);
  });
  std::vector<TcpSocket> sockets;
  for (const proc_fdinfo& descriptor : descriptors) {
    socket_fdinfo info{};
    if (descriptor.proc_fdtype != PROX_FDTYPE_SOCKET ||
        proc_pidfdinfo(process, descriptor.proc_fd, PROC_PIDFDSOCKETINFO, &info, sizeof info) <=
            0 ||
        info.psi.soi_kind != SOCKINFO_TCP) {
      continue;
    }
    const tcp_sockinfo& tcp = info.psi.soi_proto.pri_tcp;
    const in_sockinfo& ends = tcp.tcpsi_ini;
    sockets.push_back({as_endpoint(ends, ends.insi_laddr, ends.insi_lport),
                       as_endpoint(ends, ends.insi_faddr, ends.insi_fport),
                       tcp.tcpsi_state == TSI_S_LISTEN});
  }
  return sockets;
}

// The kernel writes the denials, so no process can forge one.
std::vector<std::string> denial_log_command(const std::string& tag) {
  return {"/usr/bin/log", "stream",
          "--style",      "ndjson",
          "--predicate",  "processID == 0 AND eventMessage CONTAINS \"" + tag + "\""};
}

}  // namespace corral::sandbox
