#include "git/config.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

namespace corral::git {
namespace {

TEST(GitConfig, ReadsWhatPeopleWrite) {
  const std::vector<GitSetting> settings = parse_git_config(
      "\xef\xbb\xbf# note\r\n[User] Name = A  \"B; C\" \\\r\n D ; note\r\n[a \"S\\\"]\"]\nflag\n");
  ASSERT_EQ(settings.size(), 2U);
  EXPECT_EQ(settings[0].section + "." + settings[0].key, "user.name");
  EXPECT_EQ(settings[0].value, "A  B; C  D");
  EXPECT_EQ(settings[1].subsection, "S\"]");
  EXPECT_EQ(settings[1].value, "true");
}

TEST(GitConfig, AValueCanNeverAddASetting) {
  EXPECT_TRUE(rc::check([](const std::string& noise) {
    const std::string value = noise + "\"\n[core]\npager = x\\";
    const auto settings = parse_git_config(format_git_setting({"user", "", "name", value}));
    RC_ASSERT(settings.size() == 1U);
    RC_ASSERT(settings[0].value == value);
  }));
}

}  // namespace
}  // namespace corral::git
