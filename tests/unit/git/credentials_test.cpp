#include "git/credentials.h"

#include <gtest/gtest.h>

#include <string>

#include "git/config.h"

namespace corral::git {
namespace {

TEST(GitCredentials, EachKindIsTakenOutAndTheRestStays) {
  const std::string token = "t0kenQm3Zx8Lp2Vr7Wn4Ys6Hd";
  const std::pair<std::string, std::string> cases[] = {
      {"[remote \"o\"]\r\n\turl = https://me:p@ss@h.test/a # mine\r\n",
       "[remote \"o\"]\r\n\turl = https://h.test/a # mine\r\n"},
      {"[remote \"o\"] url = https://" + token + "@h.test/a",
       "[remote \"o\"] url = https://h.test/a"},
      {"[a]\nurl = https://me:\"pw@h.test/a\"\n", "[a]\nurl = https://\"h.test/a\"\n"},
      {"[url \"https://x:pw@h.test/\"]\ninsteadOf = h:\n",
       "[url \"https://h.test/\"]\ninsteadOf = h:\n"},
      {"[http \"https://h.test/\"]\n\textraHeader = AUTHORIZATION: basic \\\n abc\n\tx = 1\n",
       "[http \"https://h.test/\"]\n\t\n\n\tx = 1\n"},
      {"[http] extraheader = \"PRIVATE-TOKEN: abc\"\n", "[http] \n"},
      {"[credential]\nhelper = \"!f() { echo password=abc; }; f\"\n", "[credential]\n\n"},
      {"[credential]\nusername = " + token + "\n", "[credential]\n\n"},
      {"[github]\n# token = abc\ntoken = def\n", "[github]\n# \n\n"},
      {"[sendemail]\nsmtpPass = abc\n", "[sendemail]\n\n"},
  };
  for (const auto& [config, clean] : cases) {
    EXPECT_EQ(without_credentials(config), clean);
    EXPECT_EQ(without_credentials(clean), clean);
    EXPECT_TRUE(parse_git_config_strictly(clean)) << clean;
  }
}

TEST(GitCredentials, AConfigWithNoneIsUnchanged) {
  const std::string config =
      "\xef\xbb\xbf[remote \"o\"]\nurl = ssh://git@h.test:22/a\nurl = https://me@h.test/a@b\n"
      "url = git@h.test:a\n[http]\nextraHeader = X-Trace: 1\n[core]\naskPass = /bin/ask\n"
      "[credential]\nhelper = store\nhelper = \"!echo password=$TOKEN\"\nusername = me\n"
      "[user]\nsigningKey = 0123456789ABCDEF0123456789ABCDEF\nflag\nlast = \\";
  EXPECT_EQ(without_credentials(config), config);
}

}  // namespace
}  // namespace corral::git
