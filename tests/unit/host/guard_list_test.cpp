#include "host/guard_list.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "git/references.h"
#include "host/git_vetting.h"

namespace corral {
namespace {

TEST(GuardList, KnowsGuardedPathsAtAnyDepthAndInAnyCase) {
  for (const char* path :
       {".envrc", "a/b/.ENVRC", "a/.vscode/tasks.json", ".husky/_/h", "sub/.git", ".git/config",
        "a/.git/hooks/pre-push", ".git/modules/a/b/config", ".git/worktrees/w/commondir",
        ".git/con\ufb01g", "node_modules/x/.git/hooks/y", ".git/modules/refs/config",
        ".git/modules/refs/heads/hooks/x", ".git/modules/a/refs/config",
        ".git/worktrees/refs/commondir"}) {
    EXPECT_TRUE(is_guarded(path)) << path;
  }
  for (const char* path :
       {"src/config", "envrc", ".vscode/extensions.json", ".git/HEAD", ".git/refs/heads/config",
        ".git/modules/a/refs/heads/hooks", ".git/hooks/update.sample", "node_modules/x/.envrc"}) {
    EXPECT_FALSE(is_guarded(path)) << path;
  }
}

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
  for (const char* text :
       {"[CORE]PAGER=x", "[remote.a]\nuploadpack = x", "[user]name\\\n",
        "[user]\nname = a\\\\\n[core]pager = x", "pager = x", "[core \"\"]bare"}) {
    EXPECT_NE(object_to_config_change("", text), "") << text;
  }
  EXPECT_EQ(object_to_config_change("", "\xef\xbb\xbf[user]\r\nname = a\\\r\n[core]pager\r\n"), "");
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
}  // namespace corral
