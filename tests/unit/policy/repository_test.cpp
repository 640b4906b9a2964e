#include "policy/repository.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace corral::policy {
namespace {

TEST(RepositoryName, EachSpellingIsRead) {
  for (const char* text :
       {"acme/shop", "acme/shop.git", "github.com/acme/shop", "HTTPS://GitHub.com/acme/shop/",
        "https://me@www.github.com/acme/shop.git", "git@github.com:acme/shop.git",
        "github.com:/acme/shop", "ssh://git@ssh.github.com:443/acme/shop"}) {
    EXPECT_EQ(parse_repository(text, {}).url(), "https://github.com/acme/shop.git") << text;
  }
  EXPECT_EQ(parse_repository("a.test:8443/b/c/d", {}).api_url(), "https://a.test:8443/api/v3");
  EXPECT_EQ(parse_repository("git@a.test:22/c", {}).url(), "https://a.test/22/c.git");
  EXPECT_EQ(parse_repository("a.ghe.com/b/c", {}).api_url(), "https://api.a.ghe.com");
}

TEST(RepositoryName, AnythingElseIsRefused) {
  for (const char* text :
       {"shop", "a/b/c", "/acme/shop", "../shop", "acme/..", "acme//shop", "acme/.git", "-a/b",
        "acme/*", "acme/a b", "acme/shop?x", "http://a.test/b/c", "file:///a/b",
        "ssh://-oProxyCommand/a", "https://a.test", "https://a.test:0/b",
        "https://a.test/b@github.com/c/d", "https://a.test\\.github.com/b/c"}) {
    EXPECT_THROW(parse_repository(text, {}), Error) << text;
  }
}

RC_GTEST_PROP(RepositoryName, WhatIsAcceptedIsPlainAndReadsBack, ()) {
  const auto part = rc::gen::element<std::string>("a", "a", "a", "/", "/", ".", ":", "@", "1", "-",
                                                  "\"", "\n", ".git", "https://", "a.test/");
  std::string text;
  for (const std::string& each :
       *rc::gen::resize(7, rc::gen::container<std::vector<std::string>>(part)))
    text += each;
  RepositoryName name;
  try {
    name = parse_repository(text, {});
  } catch (const Error&) {
    return;
  }
  RC_ASSERT(name.url().find_first_of("@\"\n") == std::string::npos);
  RC_ASSERT(parse_repository(name.url(), {}).url() == name.url());
}

TEST(BranchPattern, FollowsGitsRules) {
  for (const char* name : {"fix-cart", "agent/*", "*", "v1.?", "größe", "a;b"}) {
    EXPECT_NO_THROW(check_branch_pattern(name, {})) << name;
  }
  for (const char* name : {"-f", "a..b", "a b", "a/", "a.lock", ".a", "@", "a@{1}", "HEAD", "a:b",
                           "a\x1b", "refs/heads/main", "[ab]"}) {
    EXPECT_THROW(check_branch_pattern(name, {}), Error) << name;
  }
}

}  // namespace
}  // namespace corral::policy
