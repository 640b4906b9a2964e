#include "terminal/keys.h"

#include <gtest/gtest.h>

namespace corral::terminal {
namespace {

int count_tokens(std::string_view input, KeyReader::Token wanted) {
  KeyReader reader;
  int count = 0;
  for (const char byte : input) count += reader.take(byte) == wanted ? 1 : 0;
  return count;
}

TEST(KeyReader, NoReplyOrEventIsAKey) {
  for (const std::string_view reply :
       {"\033[7;9R", "\033[0n", "\033[?62;4c", "\033[>1;10;0c", "\033[?1u", "\033[>4;2m",
        "\033[?2004;1$y", "\033[8;24;80t", "\033P>|tmux 3.3\033\\", "\033]11;rgb:0/0/0\a",
        "\033]4;1;rgb:1/2/3\033\\", "\033[I", "\033[O", "\033[<35;1;1M", "\033[M#\026y",
        "\033[?997;1n", "\033\033[0n", "\033[200~y\026\r\033[201~"}) {
    EXPECT_EQ(count_tokens(reply, KeyReader::Token::Key), 0) << reply;
    EXPECT_EQ(count_tokens(reply, KeyReader::Token::ControlV), 0) << reply;
  }
}

TEST(KeyReader, KeysCountInEachKeyboardProtocol) {
  for (const std::string_view key :
       {"\r", "c", "\033[13u", "\033[27;5;13~", "\033[A", "\033[<0;1;1m", "\033P\r"}) {
    EXPECT_EQ(count_tokens(key, KeyReader::Token::Key), 1) << key;
  }
  for (const std::string_view key : {"\026", "\033[118;5u", "\033[27;5;118~", "\033[0n\026"}) {
    EXPECT_EQ(count_tokens(key, KeyReader::Token::ControlV), 1) << key;
  }
}

}  // namespace
}  // namespace corral::terminal
