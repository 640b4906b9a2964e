#include "sandbox/linux/messages.h"

#include <fcntl.h>
#include <gtest/gtest.h>

namespace corral::sandbox {
namespace {

TEST(InitMessages, AClosedEndIsSilenceEvenIfItLeftMailUnread) {
  auto [here, there] = Channel::make_pair();
  send_message(here, InitMessage::Kind::RootReady);
  there = {};
  EXPECT_NO_THROW(expect_silence(here));
  EXPECT_THROW(receive_message(here), PeerGone);
}

TEST(InitMessages, AFailedReadIsNotAClosedEnd) {
  const Channel unreadable(Fd(open("/dev/null", O_RDONLY | O_CLOEXEC)));
  EXPECT_THROW(expect_silence(unreadable), SystemError);
  EXPECT_THROW(receive_message(unreadable), SystemError);
}

}  // namespace
}  // namespace corral::sandbox
