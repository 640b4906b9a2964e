#include "supervise/terminal/replies.h"

#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <chrono>

#include "supervise/terminal/descriptors.h"

namespace corral {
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
  const std::string cancelled = filter.feed("\030");  // a sequence that the command left open
  return cancelled + filter.feed(kStatusQuery);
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

}  // namespace corral
