#include "workspace/guard/harmless.h"

#include <gtest/gtest.h>

namespace corral::workspace {
namespace {

FileBody plain(std::string bytes, mode_t mode = 0644) {
  return {std::move(bytes), static_cast<mode_t>(S_IFREG | mode)};
}

bool is_harmless_edit(std::string before, std::string after) {
  return adds_no_power("/p/web/.vscode/settings.json", plain(std::move(before)),
                       plain(std::move(after)));
}

TEST(HarmlessChange, AnEditorsLooksMayChange) {
  EXPECT_TRUE(is_harmless_edit("", R"({"editor.tabSize": 2})"));
  EXPECT_TRUE(is_harmless_edit(R"({"editor.tabSize": 2})", "{}"));
  EXPECT_TRUE(is_harmless_edit("{}", R"({"[python]": {"editor.rulers": [100]}})"));
  EXPECT_TRUE(is_harmless_edit("{}", "{ // four\r\n  \"editor.tabSize\": 4,\r\n}\r\n"));
}

TEST(HarmlessChange, AProgramThatWasThereMayStayAndMove) {
  EXPECT_TRUE(is_harmless_edit(R"({"git.path": "a", "go.goroot": "b"})",
                               R"({"go.goroot": "b", "editor.fontSize": 9, "git.path": "a"})"));
}

TEST(HarmlessChange, AnyOtherSettingHasPower) {
  for (const char* after : {
           R"({"git.path": "b"})",
           R"({})",
           R"({"git.path": "a", "unknown.setting": true})",
           R"({"git.path": "a", "git.path": "b"})",
           R"({"git.path": "a", "[python]": {"editor.defaultFormatter": "b"}})",
       }) {
    EXPECT_FALSE(is_harmless_edit(R"({"git.path": "a"})", after)) << after;
  }
}

TEST(HarmlessChange, WhatAnEditorMightReadOtherwiseHasPower) {
  for (const char* line_end : {"\r", "\u2028", "\u2029", "\u0085"}) {
    EXPECT_FALSE(is_harmless_edit("{}", std::string("{ //") + line_end + "\"git.path\": \"a\"\n}"));
  }
  EXPECT_FALSE(is_harmless_edit("{", "{ "));
  EXPECT_FALSE(is_harmless_edit("[]", "[ ]"));
}

TEST(HarmlessChange, OnlySettingsFilesAreReadForIt) {
  const FileBody after = plain(R"({"editor.tabSize": 2})");
  EXPECT_TRUE(adds_no_power("/p/.zed/settings.json", plain("{}"), after));
  EXPECT_FALSE(adds_no_power("/p/.claude/settings.json", plain("{}"), after));
  EXPECT_FALSE(adds_no_power("/p/.vscode/tasks.json", plain("{}"), after));
}

TEST(HarmlessChange, AModeHasPowerWhereItTurnsAHookOn) {
  EXPECT_TRUE(adds_no_power("/p/.envrc", plain("a"), plain("a", 0755)));
  EXPECT_TRUE(adds_no_power("/p/.git/hooks/pre-commit", plain("a", 0755), plain("a")));
  EXPECT_FALSE(adds_no_power("/p/.git/hooks/pre-commit", plain("a"), plain("a", 0755)));
}

TEST(HarmlessChange, ALinkIsNotAFileWithTheSameBytes) {
  EXPECT_FALSE(adds_no_power("/p/.envrc", plain("a"), {"a", S_IFLNK | 0777}));
}

}  // namespace
}  // namespace corral::workspace
