#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <string>
#include <vector>

#include "base/event_loop.h"
#include "policy/network.h"
#include "run/control/messages.h"

namespace corral::run {

// The hosts that wait for the user's answer under --ask. Whatever cannot wait is denied.
class Questions {
 public:
  static constexpr std::size_t kMaxHosts = 16;
  static constexpr std::size_t kMaxAskersOfAHost = 64;

  using Answer = std::function<void(bool allowed)>;

  Questions(EventLoop& loop, EventLoop::Clock::duration patience)
      : loop_(loop), patience_(patience) {}

  // `port` is 0 for a lookup. True if this opened a new question.
  bool ask(const std::string& host, std::uint16_t port, Answer answer);

  // Answers every question that the rule covers. What is refused is not asked again.
  void settle(const policy::NetworkRule& rule, bool allowed);

  // Oldest first.
  [[nodiscard]] std::vector<WaitingHost> waiting() const;

 private:
  struct Question {
    std::string rule;
    std::string host;
    std::uint16_t port = 0;
    EventLoop::Clock::time_point due;
    std::vector<Answer> answers;
    EventLoop::Wait expiry;
  };

  void close_where(const std::function<bool(const Question&)>& chosen, bool allowed);

  EventLoop& loop_;
  EventLoop::Clock::duration patience_;
  std::list<Question> open_;
  std::vector<policy::NetworkRule> refused_;
};

}  // namespace corral::run
