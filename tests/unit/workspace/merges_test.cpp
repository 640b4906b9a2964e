#include "workspace/guard/merges.h"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <string>

namespace corral::workspace {
namespace {

TEST(CleanMerge, TakesEachPlaceFromOneSide) {
  const std::vector<std::string_view> versions = {"A\nsame\nb\n", "a\nsame\nB\n"};
  EXPECT_TRUE(is_clean_merge("A\nsame\nB\n", versions));
  EXPECT_FALSE(is_clean_merge("A\nsame\nnew\n", versions));
  EXPECT_FALSE(is_clean_merge("A\nB\n", versions));
  EXPECT_FALSE(is_clean_merge("B\nsame\nA\n", versions));
  EXPECT_FALSE(is_clean_merge("A\nsame\nB\nB\n", versions));
}

TEST(CleanMerge, DoesNotLiftALineOutOfItsCondition) {
  EXPECT_FALSE(is_clean_merge("top\nrun\n", {"top\nif never; then\nrun\nfi\n", "top\n"}));
}

TEST(CleanMerge, NeedsTwoVersionsOfAtMostAThousandLines) {
  EXPECT_FALSE(is_clean_merge("a\n", {"a\n"}));
  for (const std::size_t lines : {1000, 1001}) {
    const std::string middle(lines - 2, '\n');
    EXPECT_EQ(
        is_clean_merge("A\n" + middle + "B\n", {"A\n" + middle + "b\n", "a\n" + middle + "B\n"}),
        lines == 1000);
  }
}

RC_GTEST_PROP(CleanMerge, AnyChoiceOfSidesPassesAndNoNewLine, (const std::vector<bool>& choices)) {
  std::string ours = "top\n";
  std::string theirs = ours;
  std::string merged = ours;
  for (std::size_t place = 0; place < choices.size(); ++place) {
    ours += fmt::format("ours {0}\nsame {0}\n", place);
    theirs += fmt::format("theirs {0}\nsame {0}\n", place);
    merged += fmt::format("{1} {0}\nsame {0}\n", place, choices[place] ? "ours" : "theirs");
  }
  ours += "ours\n";
  RC_ASSERT(is_clean_merge(merged, {ours, theirs}));
  merged.insert(*rc::gen::inRange<std::size_t>(0, merged.size() + 1), "!");
  RC_ASSERT_FALSE(is_clean_merge(merged, {ours, theirs}));
}

TEST(LinesApart, CountsRepeatsAndTheLastLinesEnd) {
  EXPECT_EQ(lines_apart("a\nb\n", "b\na\n"), 0U);
  EXPECT_EQ(lines_apart("a\na\n", "a\n"), 1U);
  EXPECT_EQ(lines_apart("a", "a\n"), 2U);
  EXPECT_EQ(lines_apart("", "a\nb"), 2U);
}

}  // namespace
}  // namespace corral::workspace
