#include "git/vetting.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>

#include "git/config_merge.h"
#include "git/references.h"
#include "git/tips.h"

namespace corral::git {
namespace {

TEST(GitVetting, AnAddressIsHarmlessOnlyIfGitNeedsNoHelperForIt) {
  for (const char* url : {"https://a.test/b", "git@a.test:b/c.git", "ssh://git@a.test:22/b", "../b",
                          "/my files/a:b", "file:///b", "origin", "."}) {
    EXPECT_TRUE(is_harmless({"remote", "a.b", "url", url})) << url;
  }
  for (const char* url : {"ext::sh", "x://a", "-oProxyCommand=x", "`x`:a", "ssh://a;x/b", "a\nb"}) {
    EXPECT_FALSE(is_harmless({"remote", "a.b", "url", url})) << url;
  }
}

TEST(GitVetting, ASettingThatMovesHooksOrRefsIsNotHarmless) {
  EXPECT_TRUE(is_harmless({"core", "", "bare", "false"}));
  EXPECT_FALSE(is_harmless({"core", "", "bare", "1"}));
  EXPECT_TRUE(is_harmless({"extensions", "", "refstorage", "reftable"}));
  EXPECT_FALSE(is_harmless({"extensions", "", "refstorage", "files:///elsewhere"}));
}

TEST(GitReferences, PathsAreExpandedAsGitDoes) {
  for (const char* path : {"~/h", "~ada/h", ":(optional)~/h", "/home/ada/h"}) {
    EXPECT_EQ(
        find_git_references({{"core", "", "hookspath", path}}, "/c", "/home/ada").hook_folders,
        std::vector<std::string>{"/home/ada/h"});
  }
}

TEST(GitVetting, SpellingDoesNotHideASetting) {
  const auto passes = [](std::string_view text) {
    const auto settings = parse_git_config_strictly(text);
    return settings && std::ranges::all_of(*settings, is_harmless);
  };
  for (const char* text :
       {"[CORE]PAGER=x", "[remote.a]\nuploadpack = x", "[user]name\\\n",
        "[user]\nname = a\\\\\n[core]pager = x", "pager = x", "[core \"\"]bare"}) {
    EXPECT_FALSE(passes(text)) << text;
  }
  EXPECT_TRUE(passes("\xef\xbb\xbf[user]\r\nname = a\\\r\n[core]pager\r\n"));
}

TEST(GitConfigMerge, OnlyHarmlessChangesCrossAndCommentsStay) {
  const std::string host = "# mine\n[core]\n\tpager = less\n[user] name = A\n[pull]\n\tff = only\n";
  const MergedConfig merged =
      merge_git_config(host, host, "[user]\nname = B\n[alias]\nst = !x\n", is_harmless);
  EXPECT_EQ(merged.text,
            "# mine\n[core]\n\tpager = less\n[user]\n[pull]\n[user]\n\tname = \"B\"\n");
  EXPECT_EQ(name_settings(merged.refused_additions), "alias.st");
  EXPECT_EQ(name_settings(merged.refused_removals), "core.pager");
}

TEST(GitConfigMerge, ARenamedRemoteKeepsTheTokenThatWasNotShown) {
  const auto remote = [](const std::string& name, const std::string& login) {
    return "[remote \"" + name + "\"]\n\turl = https://" + login + "a.test/b\n";
  };
  const std::string text = merge_git_config(remote("old", "me:token@"), remote("old", ""),
                                            remote("new", ""), is_harmless)
                               .text;
  const std::vector<GitSetting> expected = {{"remote", "new", "url", "https://me:token@a.test/b"}};
  EXPECT_EQ(parse_git_config(text), expected);
}

TEST(GitReflog, EachLineGivesAMove) {
  const std::string from(40, 'a');
  const std::string to(40, 'b');
  const std::vector<RefMove> moves =
      parse_ref_moves(from + " " + to + " A <a> 1 +0000\tx\nnonsense\n");
  ASSERT_EQ(moves.size(), 1U);
  EXPECT_EQ(moves[0].from, from);
  EXPECT_EQ(moves[0].to, to);
}

TEST(GitVetting, WhatIsWrittenOutReadsBackStrictly) {
  EXPECT_TRUE(rc::check([](const std::string& subsection, const std::string& value) {
    RC_PRE((subsection + value).find_first_of(std::string("\r\0", 2)) == std::string::npos);
    RC_PRE(subsection.find('\n') == std::string::npos);
    const GitSetting setting{"branch", subsection, "description", value};
    RC_ASSERT(parse_git_config_strictly(format_git_setting(setting)) == std::vector{setting});
  }));
}

}  // namespace
}  // namespace corral::git
