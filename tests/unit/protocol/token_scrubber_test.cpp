#include "protocol/token_scrubber.h"

#include <gtest/gtest.h>

namespace corral::protocol {
namespace {

TEST(TokenScrubber, HidesOnlyIssuedTokensHoweverTheTextIsCut) {
  const auto answer = [](const std::string& token) {
    return R"({"body":"\"temp_clone_token\":\"kept\" \\","temp_clone_token" : ")" + token +
           R"(","raw_url":null,"url":"x?token=kept","names":["temp_clone_token","kept"],)" +
           R"("download_url":"x?a=1\u0026token=)" + token + R"(\u0026b=2","n":"kept"})";
  };
  const std::string text = answer("ABC");
  for (std::size_t cut = 0; cut <= text.size(); ++cut) {
    TokenScrubber scrubber;
    const std::string first = scrubber.feed(text.substr(0, cut));
    EXPECT_EQ(first + scrubber.feed(text.substr(cut)), answer("***"));
  }
}

}  // namespace
}  // namespace corral::protocol
