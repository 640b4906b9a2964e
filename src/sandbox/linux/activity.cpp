#include "sandbox/linux/activity.h"

// clang-format off: the kernel's headers must find the C library's types already there
#include <netinet/in.h>
#include <netinet/tcp.h>
// clang-format on
#include <fmt/format.h>
#include <linux/filter.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/address.h"
#include "base/bytes.h"
#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"
#include "sandbox/linux/redirect/rules.h"

namespace corral::sandbox {
namespace {

// The supervisor's loop waits while these are read.
constexpr std::size_t kMostTableBytes = 256 << 10;
constexpr std::size_t kMostCommandBytes = 16 << 10;
constexpr std::size_t kMostProcessesSeen = 256;
constexpr std::size_t kMostDescriptorsSeen = 2048;
constexpr int kMostResetsAtOnce = 1024;

constexpr std::uint16_t kFirstEphemeralPort = 32768;
constexpr std::uint16_t kLookupPort = 53;

std::string start_of_file(const std::string& path, std::size_t limit, std::string_view until = {}) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 4096> buffer{};
  for (ssize_t count = 0; text.size() < limit && (until.empty() || text.find(until) == text.npos) &&
                          (count = read(file.get(), buffer.data(), buffer.size())) > 0;) {
    text.append(buffer.data(), count);
  }
  return text;
}

struct SocketRow {
  std::string address;  // in hexadecimal, as the kernel prints it
  std::uint16_t port = 0;
  bool listens = false;
  std::string inode;
};

// From a table such as /proc/net/tcp, and its twin for IPv6. TCP's listeners come first, so it is
// read only as far as the first open connection.
std::vector<SocketRow> socket_rows(const std::string& table) {
  std::vector<SocketRow> rows;
  for (const std::string& path : {table, table + "6"}) {
    const std::string text =
        start_of_file(path, kMostTableBytes, table.ends_with("tcp") ? " 01 " : "");
    for (const std::string_view line : split(text, '\n')) {
      const std::vector<std::string_view> cells = split(line, ' ');
      const std::size_t colon = cells.size() < 10 ? line.npos : cells[1].find(':');
      if (colon == line.npos) continue;
      rows.push_back({std::string(cells[1].substr(0, colon)),
                      number_at_start<std::uint16_t>(cells[1].substr(colon + 1), 16).value_or(0),
                      cells[3] == "0A", std::string(cells[9])});
    }
  }
  return rows;
}

// The wildcard address, 127.0.0.1 in either family, or ::1.
bool serves_localhost(const SocketRow& row) {
  const std::string_view address = row.address;
  return row.listens &&
         (address.find_first_not_of('0') == address.npos || address.ends_with("0100007F") ||
          address == "00000000000000000000000001000000");
}

// The port that refused, if it is on the loopback. An IPv4 packet comes with its IP header.
std::optional<std::uint16_t> refusing_port(std::string_view packet, const SocketAddress& from) {
  const std::optional<Endpoint> sender = Endpoint::from(from.get(), from.length);
  const std::string address = sender ? sender->address.text() : "";
  if (packet.empty() || (address != "127.0.0.1" && address != "::1")) return std::nullopt;
  ByteReader reader(packet);
  if (from.family() == AF_INET) reader.take((packet.front() & 0xfU) * 4);
  const auto port = reader.number<std::uint16_t>();
  return reader.ok() ? std::optional(port) : std::nullopt;
}

class ProcActivity final : public Activity {
 public:
  ProcActivity(pid_t init, std::vector<Fd> watchers)
      : init_(std::to_string(init)), watchers_(std::move(watchers)) {}

  [[nodiscard]] Fd open_folder(const std::string& path) const override {
    const Fd root(open(fmt::format("/proc/{}/root", init_).c_str(), O_PATH | O_CLOEXEC));
    return open_no_links(root.get(), path.substr(1), O_RDONLY | O_DIRECTORY);
  }

  [[nodiscard]] PortSet listening_ports() const override {
    PortSet ports;
    for (const SocketRow& row : socket_rows(fmt::format("/proc/{}/net/tcp", init_))) {
      if (row.listens && row.port != kRedirectPort && row.port < kFirstEphemeralPort) {
        ports.insert(row.port);
      }
    }
    return ports;
  }

  PortSet take_missed_host_ports() override {
    PortSet refused;
    for (const Fd& watcher : watchers_) take_resets(watcher, refused);
    PortSet missed;
    if (refused.empty()) return missed;
    for (const SocketRow& row : socket_rows("/proc/self/net/tcp")) {
      if (serves_localhost(row) && refused.contains(row.port)) missed.insert(row.port);
    }
    return missed;
  }

  // A resolver holds a UDP socket while it waits.
  [[nodiscard]] std::vector<std::vector<std::string>> resolving_commands() const override {
    std::set<std::string> sockets;
    for (const SocketRow& row : socket_rows(fmt::format("/proc/{}/net/udp", init_))) {
      if (row.port != kLookupPort) sockets.insert(fmt::format("socket:[{}]", row.inode));
    }
    std::vector<std::vector<std::string>> commands;
    std::size_t seen = 0;
    for (const std::string& process : youngest_first()) {
      const std::string folder = fmt::format("/proc/{}/fd/", process);
      const auto is_resolvers = [&](const FolderEntry& entry) {
        return ++seen <= kMostDescriptorsSeen &&
               sockets.contains(read_link(folder + entry.name).value_or(""));
      };
      if (commands.size() >= sockets.size() || seen > kMostDescriptorsSeen) break;
      if (std::ranges::none_of(entries_if_listed(AT_FDCWD, folder), is_resolvers)) continue;
      const std::string line =
          start_of_file(fmt::format("/proc/{}/cmdline", process), kMostCommandBytes);
      const std::vector<std::string_view> words = split(line, '\0');
      if (!words.empty()) commands.emplace_back(words.begin(), words.end());
    }
    return commands;
  }

 private:
  static void take_resets(const Fd& watcher, PortSet& ports) {
    std::array<char, 128> packet{};
    for (int count = 0; count < kMostResetsAtOnce; ++count) {
      SocketAddress from;
      const ssize_t size =
          recvfrom(watcher.get(), packet.data(), packet.size(), 0, from.get(), &from.length);
      if (size < 0) return;
      if (const auto port = refusing_port(std::string_view(packet.data(), size), from)) {
        ports.insert(*port);
      }
    }
  }

  [[nodiscard]] std::vector<std::string> youngest_first() const {
    std::vector<std::string> all = {init_};
    std::size_t threads = 0;
    for (std::size_t next = 0; next < std::min(all.size(), kMostProcessesSeen); ++next) {
      const std::string tasks = fmt::format("/proc/{}/task/", all[next]);
      for (const FolderEntry& task : entries_if_listed(AT_FDCWD, tasks)) {
        if (++threads > kMostDescriptorsSeen) break;
        const std::string children = start_of_file(tasks + task.name + "/children", 4096);
        for (const std::string_view child : split(children, ' ')) all.emplace_back(child);
      }
    }
    all.resize(std::min(all.size(), kMostProcessesSeen));
    return {all.rbegin(), all.rend() - 1};
  }

  std::string init_;
  std::vector<Fd> watchers_;
};

}  // namespace

std::vector<Fd> open_reset_watchers() {
  constexpr std::uint32_t kSequenceOffset = 4;
  constexpr std::uint32_t kFlagsOffset = 13;
  constexpr std::uint32_t kKeptBytes = 128;
  std::vector<Fd> watchers;
  for (const int family : {AF_INET, AF_INET6}) {
    // X is where the TCP header starts. A reset of an open connection has a sequence number.
    std::array<sock_filter, 7> steps = {{
        family == AF_INET ? sock_filter BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0)
                          : sock_filter BPF_STMT(BPF_LDX | BPF_IMM, 0),
        BPF_STMT(BPF_LD | BPF_B | BPF_IND, kFlagsOffset),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TH_RST | TH_ACK, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_IND, kSequenceOffset),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, kKeptBytes),
        BPF_STMT(BPF_RET | BPF_K, 0),
    }};
    const sock_fprog program{steps.size(), steps.data()};
    Fd watcher(socket(family, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, IPPROTO_TCP));
    if (watcher &&
        setsockopt(watcher.get(), SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) == 0) {
      watchers.push_back(std::move(watcher));
    }
  }
  return watchers;
}

std::unique_ptr<Activity> watch_activity(pid_t init, std::vector<Fd> reset_watchers) {
  return std::make_unique<ProcActivity>(init, std::move(reset_watchers));
}

}  // namespace corral::sandbox
