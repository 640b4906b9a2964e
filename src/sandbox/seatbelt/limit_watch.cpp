#include "sandbox/seatbelt/limit_watch.h"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>

#include "sandbox/seatbelt/system.h"

namespace corral::sandbox {
namespace {

constexpr std::chrono::milliseconds kLookInterval(100);
constexpr unsigned kLooksPerSocketCheck = 5;
// RLIMIT_NPROC counts all the user's processes, so it only stops a fork bomb between two looks.
constexpr rlim_t kRoomForOtherWork = 256;

void lower_rlimit(decltype(RLIMIT_NOFILE) resource, rlim_t most, std::string_view key) {
  rlimit limit{};
  check(getrlimit(resource, &limit), "read the limit for", key);
  limit.rlim_cur = limit.rlim_max = std::min(most, limit.rlim_max);
  check(setrlimit(resource, &limit), "set", key);
}

std::chrono::microseconds cpu_of_reaped() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  return std::chrono::seconds(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         std::chrono::microseconds(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

std::chrono::milliseconds in_milliseconds(std::chrono::microseconds time) {
  return std::chrono::floor<std::chrono::milliseconds>(time);
}

bool is_beyond_loopback(const TcpSocket& socket) {
  const IpAddress& address = socket.local.address;
  const bool is_loopback =
      address.is_v4() ? address.v4_number() >> 24 == 127 : address == IpAddress::parse("::1");
  return socket.listens && !is_loopback;
}

}  // namespace

void set_rlimits(const plan::Limits& limits, std::size_t others_processes) {
  const policy::Resources& set = limits.resources;
  lower_rlimit(RLIMIT_CORE, 0, "core dumps");
  if (set.max_fds) lower_rlimit(RLIMIT_NOFILE, set.max_fds->value, "max_fds");
  if (set.cpu) {
    lower_rlimit(RLIMIT_CPU, std::chrono::ceil<std::chrono::seconds>(set.cpu->value).count() + 1,
                 "cpu");
  }
  if (set.max_pids) {
    lower_rlimit(RLIMIT_NPROC, others_processes + set.max_pids->value + kRoomForOtherWork,
                 "max_pids");
  }
}

LimitWatch::LimitWatch(EventLoop& loop, Members& members, const policy::Resources& limits,
                       bool may_listen, Events events)
    : loop_(loop),
      members_(members),
      limits_(limits),
      may_listen_(may_listen),
      events_(std::move(events)),
      next_look_(loop.after(kLookInterval, [this] { look(); })) {
  if (!limits.timeout) return;
  deadline_ = loop.after(limits.timeout->value, [this] { events_.over(Limit::Timeout); });
}

void LimitWatch::look() {
  const std::vector<pid_t> members = members_.list();
  std::uint64_t memory = 0;
  std::uint32_t threads = 0;
  std::chrono::microseconds living_cpu{};
  decltype(last_cpu_) cpu_now;
  for (const pid_t member : members) {
    const std::optional<ProcessUse> use = process_use(member);
    if (!use) continue;
    memory += use->memory;
    threads += use->threads;
    living_cpu += use->cpu + use->reaped_cpu;
    cpu_now[{member, use->started}] = use->cpu;
    seen_cpu_ += use->cpu - last_cpu_[{member, use->started}];
  }
  last_cpu_ = std::move(cpu_now);
  // One sum misses processes too brief to be seen, and the other those that nobody inside reaped.
  usage_.cpu = std::max(usage_.cpu, in_milliseconds(std::max(seen_cpu_, living_cpu)));
  usage_.peak_memory = std::max(usage_.peak_memory, memory);
  usage_.peak_processes = std::max(usage_.peak_processes, threads);

  if (limits_.memory && memory > limits_.memory->value) return events_.over(Limit::Memory);
  if (limits_.max_pids && threads > limits_.max_pids->value) return events_.over(Limit::Pids);
  if (limits_.cpu && usage_.cpu > limits_.cpu->value) return events_.over(Limit::Cpu);
  if (may_listen_ && ++looks_ % kLooksPerSocketCheck == 0) end_servers_beyond_loopback(members);
  next_look_ = loop_.after(kLookInterval, [this] { look(); });
}

void LimitWatch::end_servers_beyond_loopback(const std::vector<pid_t>& members) const {
  for (const pid_t member : members) {
    const std::vector<TcpSocket> sockets = tcp_sockets_of(member);
    const auto open = std::ranges::find_if(sockets, is_beyond_loopback);
    if (open == sockets.end()) continue;
    events_.notice(fmt::format(
        "killed a server at {}, which other machines could reach; have it listen on 127.0.0.1",
        open->local.text()));
    kill(member, SIGKILL);
  }
}

void LimitWatch::conclude(Outcome& outcome) const {
  outcome.usage = usage_;
  outcome.usage.cpu = std::max(usage_.cpu, in_milliseconds(cpu_of_reaped()));
  outcome.usage.peak_processes = std::max(usage_.peak_processes, 1U);
  if (outcome.kind == Outcome::Kind::Killed && limits_.cpu &&
      outcome.usage.cpu >= limits_.cpu->value) {
    outcome.kind = Outcome::Kind::OverLimit;
    outcome.limit = Limit::Cpu;
  }
}

}  // namespace corral::sandbox
