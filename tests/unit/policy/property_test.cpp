#include <rapidcheck.h>

#include "base/path.h"
#include "policy/glob.h"
#include "policy/units.h"
#include "support.h"

namespace corral::policy {
namespace {

std::string draw(const Texts& choices) {
  return choices[*rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, choices.size()))];
}

std::string draw_joined(const Texts& pieces) {
  std::string text;
  for (int count = *rc::gen::inRange(0, 25); count > 0; --count) text += draw(pieces);
  return text;
}

TEST(HostPatterns, ValidatorAndMatcherAgree) {
  const Texts names = {"a.test", "x.a.test", "y.x.a.test", "xa.test", "a.test.evil", "localhost"};
  const std::map<std::string, Texts> matched = {
      {"a.test", {"a.test"}},
      {"*.a.test", {"x.a.test", "y.x.a.test"}},
      {"*", {"a.test", "x.a.test", "y.x.a.test", "xa.test", "a.test.evil"}},
  };
  for (const auto& [pattern, expected] : matched) {
    Texts found;
    for (const std::string& name : names) {
      if (parse_network_rule(pattern, {}).matches(name, 443)) found.push_back(name);
    }
    EXPECT_EQ(found, expected) << pattern;
  }
  for (const char* pattern : {"*a.test", "x*.a.test", "x.*.test", "*.*.test", "a.*", "**.a.test"}) {
    EXPECT_THROW(parse_network_rule(pattern, {}), Error) << pattern;
  }
}

TEST(HostPatterns, Ports) {
  EXPECT_TRUE(parse_network_rule("a.test", {}).matches("a.test", 80));
  EXPECT_FALSE(parse_network_rule("a.test", {}).matches("a.test", 22));
  EXPECT_FALSE(parse_network_rule("a.test:22", {}).matches("a.test", 443));
  EXPECT_TRUE(parse_denied_rule("a.test", {}).matches("a.test", 22));
  EXPECT_TRUE(parse_network_rule("[fd00::/8]:22", {}).matches("fd12::1", 22));
  EXPECT_FALSE(parse_network_rule("10.0.0.0/8:22", {}).matches("11.0.0.1", 22));
  EXPECT_EQ(parse_network_rule("127.0.0.1:5432", {}).text(), "localhost:5432");
}

TEST(Properties, ARuleReadsBackFromItsText) {
  EXPECT_TRUE(rc::check([] {
    const std::string host = draw({"*", "A.test.", "*.b.test", "10.0.0.0/8", "[::2]", "localhost"});
    const NetworkRule rule =
        parse_network_rule(host + draw({":*", ":22", ":443,80", ":80,443"}), {});
    const NetworkRule again = parse_network_rule(rule.text(), {});
    RC_ASSERT(again.kind == rule.kind && again.name == rule.name && again.ports == rule.ports &&
              again.subnet == rule.subnet);
  }));
}

TEST(Properties, SizesAndTimesReadAsWritten) {
  EXPECT_TRUE(rc::check([] {
    const std::uint64_t number = *rc::gen::inRange(1, 100'000);
    const std::string written = std::to_string(number) + draw({"", " "});
    RC_ASSERT(parse_size(written + draw({"m", "MB", "MiB", "mb"}), {}) == number << 20);
    RC_ASSERT(parse_duration(written + draw({"m", "MIN "}) + "1.5s", {}) ==
              std::chrono::minutes(number) + std::chrono::milliseconds(1500));
  }));
}

TEST(Properties, AnyTextIsReadOrRefusedWithItsPlace) {
  EXPECT_TRUE(rc::check([] {
    const std::string refusal =
        Inputs{
            .project = draw_joined(
                {"fs: ", "network: ", "env: ", "deny: ", "mounts: ", "secrets: ", "host: ", "\n",
                 "\n  ", "- ",        "[",     "]",      "{",        "}",         ", ",     "\"",
                 "'",    "*",         "&a ",   "*a ",    "? ",       ":",         "~",      "a",
                 "ro:",  "---",       "|",     "#",      "!",        "%",         "\xff",   "\\"})}
            .refusal();
    RC_ASSERT(refusal.empty() || refusal.starts_with("corral: egg.yaml:"));
  }));
}

TEST(Properties, ADeniedPathIsCoveredByItsOwnName) {
  EXPECT_TRUE(rc::check([] {
    const std::string path = "x" + draw_joined({"a", "é", " ", ":", "[", "]", "*", "?", "!", "/x"});
    const std::string whole = "/home/u/p/" + path;
    bool covered = false;
    for (const FileRule& rule : parse_file_rules(Access::Deny, path, {}, test_folders())) {
      covered = covered || (is_within(whole, rule.path) &&
                            matches_path(rule.glob, relative_to(whole, rule.path)));
    }
    RC_ASSERT(covered);
  }));
}

}  // namespace
}  // namespace corral::policy
