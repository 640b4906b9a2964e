#include "sandbox/leftovers.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <utility>

#include "base/text.h"

namespace corral::sandbox {
namespace {

constexpr std::chrono::seconds kTimeToFinish{2};
constexpr std::chrono::seconds kTimeAfterSigterm{1};
constexpr std::chrono::milliseconds kLongestPauseBetweenLooks{32};

}  // namespace

LeftoverWait::LeftoverWait(EventLoop& loop, List list, std::function<void(const Leftovers&)> done)
    : loop_(loop), list_(std::move(list)), done_(std::move(done)) {
  look();
}

void LeftoverWait::look() {
  const std::vector<NamedProcess> left = list_();
  const auto waited = EventLoop::Clock::now() - start_;
  const bool was_asked = ended_.count > 0;
  if (left.empty() || (was_asked && waited >= kTimeToFinish + kTimeAfterSigterm)) {
    return done_(ended_);
  }
  if (!was_asked && waited >= kTimeToFinish) {
    note(left);
    for (const NamedProcess& process : left) {
      kill(process.pid, SIGTERM);
      kill(process.pid, SIGCONT);
    }
  }
  next_look_ = loop_.after(pause_, [this] { look(); });
  pause_ = std::min(pause_ * 2, kLongestPauseBetweenLooks);
}

void LeftoverWait::cut_short() {
  next_look_.cancel();
  if (ended_.count == 0) note(list_());
  done_(ended_);
}

void LeftoverWait::note(const std::vector<NamedProcess>& left) {
  ended_.count = static_cast<std::uint32_t>(left.size());
  for (std::size_t at = 0; at < std::min(left.size(), ended_.names.size()); ++at) {
    left[at].name.copy(ended_.names[at].data(), ended_.names[at].size());
  }
}

bool is_ending_signal(int number) {
  return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT ||
         number == SIGKILL;
}

Error explain_leftovers(const Leftovers& ended) {
  std::vector<std::string> names;
  for (const Leftovers::Name& name : ended.names) {
    if (names.size() == ended.count) break;
    names.emplace_back(name.data(), strnlen(name.data(), name.size()));
  }
  const std::size_t unnamed = ended.count - names.size();
  return Error(
      fmt::format("killed {} that the command left running: {}{}",
                  ended.count == 1 ? "1 process" : fmt::format("{} processes", ended.count),
                  join(names, ", "), unnamed > 0 ? fmt::format(" and {} more", unnamed) : ""),
      {{fmt::format("if one needs over {} s to finish", kTimeToFinish.count()),
        "have the command wait for it"}});
}

}  // namespace corral::sandbox
