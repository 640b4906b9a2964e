#include "terminal/replies.h"

#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <utility>

#include "base/poll_devices.h"

namespace corral::terminal {
namespace {

constexpr std::string_view kStatusQuery = "\033[5n";
constexpr std::string_view kStatusReply = "\033[0n";
constexpr int kReplyPatienceMs = 500;
constexpr std::chrono::seconds kLongestDiscarding{2};

}  // namespace

void TerminalReplies::note(std::string_view keys) {
  for (const char key : keys) {
    if (key != kStatusReply[matched_]) matched_ = 0;
    if (key == kStatusReply[matched_]) ++matched_;
    if (matched_ == kStatusReply.size()) {
      matched_ = 0;
      ++status_replies_;
    }
  }
}

std::string TerminalReplies::last_query(OutputFilter& filter) {
  filter.allow_queries(true);
  const std::string cancelled = filter.parse("\030");  // a sequence that the command left open
  return cancelled + filter.parse(kStatusQuery);
}

void TerminalReplies::discard(int terminal, const OutputFilter& filter) {
  const auto deadline = std::chrono::steady_clock::now() + kLongestDiscarding;
  pollfd wait{terminal, POLLIN, 0};
  char byte = 0;
  while (status_replies_ < filter.status_queries() && std::chrono::steady_clock::now() < deadline &&
         poll_devices({&wait, 1}, kReplyPatienceMs) > 0 && read(terminal, &byte, 1) == 1) {
    note({&byte, 1});
  }
  if (status_replies_ < filter.status_queries()) tcflush(terminal, TCIFLUSH);
  status_replies_ = filter.status_queries();
}

std::string answers_to(std::string_view output) {
  constexpr auto kAnswers =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"\033[6n", "\033[1;1R"},
                                                                    {"\033[5n", "\033[0n"},
                                                                    {"\033[c", "\033[?62c"},
                                                                    {"\033[0c", "\033[?62c"}});
  std::string answers;
  for (std::size_t at = 0; (at = output.find('\033', at)) != std::string_view::npos; ++at) {
    for (const auto& [query, answer] : kAnswers) {
      if (output.substr(at).starts_with(query)) answers += answer;
    }
  }
  return answers;
}

}  // namespace corral::terminal
