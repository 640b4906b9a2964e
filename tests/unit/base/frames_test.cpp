#include "base/frames.h"

#include <gtest/gtest.h>
#include <sys/socket.h>

#include <array>

namespace corral {
namespace {

class Frames : public testing::Test {
 protected:
  Frames() {
    std::array<int, 2> ends{};
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data());
    sender.reset(ends[0]);
    receiver.reset(ends[1]);
  }

  Channel::Status receive() { return receive_frame(receiver.get(), message); }

  Fd sender;
  Fd receiver;
  Channel::Message message;
};

TEST_F(Frames, KeepTheirBoundsAndTheirDescriptors) {
  const std::string longest(Channel::kMaxBytes, 'x');
  const Pipe pipe = make_pipe();
  ASSERT_EQ(send_frame(sender.get(), "first", {}), Channel::Status::Done);
  ASSERT_EQ(send_frame(sender.get(), longest, std::array{pipe.reader.get(), pipe.writer.get()}),
            Channel::Status::Done);

  ASSERT_EQ(receive(), Channel::Status::Done);
  EXPECT_EQ(message.bytes, "first");
  EXPECT_TRUE(message.fds.empty());
  ASSERT_EQ(receive(), Channel::Status::Done);
  EXPECT_EQ(message.bytes, longest);
  EXPECT_EQ(message.fds.size(), 2U);
  EXPECT_EQ(receive(), Channel::Status::WouldBlock);
}

TEST_F(Frames, ALengthPastTheLimitFails) {
  write_all(sender.get(), "\x7f\xff\xff\xff");
  EXPECT_EQ(receive(), Channel::Status::Failed);
}

TEST_F(Frames, OneThatIsCutShortFails) {
  write_all(sender.get(), std::string("\0\0\0\5abc", 7));
  sender.reset();
  EXPECT_EQ(receive(), Channel::Status::Failed);
}

}  // namespace
}  // namespace corral
