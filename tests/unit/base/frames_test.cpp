#include "base/frames.h"

#include <gtest/gtest.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <filesystem>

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

// macOS shuts down a socket that is in a message and open nowhere.
TEST_F(Frames, ASocketStaysOpenInTheSenderUntilItArrivesOrIsLost) {
  for (const bool arrives : {true, false}) {
    auto [sent, peer] = Channel::make_pair();
    const auto name = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(sent.fd()));
    ASSERT_EQ(send_frame(sender.get(), "take", std::array{sent.fd()}), Channel::Status::Done);
    sent = {};
    EXPECT_EQ(std::ranges::count_if(std::filesystem::directory_iterator("/proc/self/fd"),
                                    [&](const auto& entry) {
                                      std::error_code gone;
                                      return std::filesystem::read_symlink(entry, gone) == name;
                                    }),
              1);

    if (arrives) {
      ASSERT_EQ(receive(), Channel::Status::Done);
      EXPECT_EQ(message.bytes, "take");
      EXPECT_EQ(message.fds.size(), 1U);
      message = {};
    } else {
      receiver.reset();
    }
    pollfd closed{peer.fd(), POLLIN, 0};
    EXPECT_EQ(poll(&closed, 1, 30'000), 1);
  }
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
