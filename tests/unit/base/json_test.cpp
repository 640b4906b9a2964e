#include "base/json.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>

namespace corral {
namespace {

TEST(Json, WritesEveryTypeInOrder) {
  const Json value = Json::object({{"z", "text"},
                                   {"flag", true},
                                   {"below", -1},
                                   {"big", UINT64_MAX},
                                   {"half", 0.5},
                                   {"none", Json()},
                                   {"list", Json::array().push(1).push(Json::object())},
                                   {"words", std::vector<std::string>{"a", "b"}}});
  EXPECT_EQ(value.compact(), R"({"z":"text","flag":true,"below":-1,"big":18446744073709551615,)"
                             R"("half":0.5,"none":null,"list":[1,{}],"words":["a","b"]})");
  EXPECT_EQ(Json::object({{"a", 1}}).indented(), "{\n  \"a\": 1\n}");
}

TEST(Json, AValueOfAnotherTypeReadsAsNothing) {
  const Json value = *Json::parse(R"({"text":"x","below":-1,"list":[7]})");
  EXPECT_EQ(value["list"].items().at(0).whole_number(), 7U);
  EXPECT_FALSE(value["below"].whole_number());
  EXPECT_FALSE(value["text"]["deeper"].text());
  EXPECT_FALSE(value["text"].is_true());
  EXPECT_TRUE(value["text"].items().empty());
}

TEST(Json, RefusesDeepNestingButNotBracketsInText) {
  const auto nested = [](int depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_TRUE(Json::parse(nested(Json::kMaxDepth)));
  EXPECT_FALSE(Json::parse(nested(Json::kMaxDepth + 1)));
  EXPECT_TRUE(Json::parse(R"("\")" + nested(100) + '"'));
  EXPECT_FALSE(Json::parse(std::string("1\0x", 3)));
}

TEST(Json, AnyBytesBecomePrintableAsciiThatParses) {
  EXPECT_TRUE(rc::check([](const std::string& key, const std::string& bytes) {
    const std::string text = Json::object({{key, bytes}}).compact();
    RC_ASSERT(std::ranges::all_of(text, [](char byte) { return byte >= ' ' && byte <= '~'; }));
    RC_ASSERT(Json::parse(text)->compact() == text);
  }));
}

}  // namespace
}  // namespace corral
