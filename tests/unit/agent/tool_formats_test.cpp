#include "agent/setup/tool_formats.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "agent/setup/credentials.h"

namespace corral::agent {
namespace {

std::string with_values(ToolFormat format, std::string_view text, const std::string& value) {
  return edit_tool_settings(format, text, {}, [&](std::vector<ToolSetting>& settings) {
    for (ToolSetting& setting : settings) {
      setting.is_dropped = setting.name == "drop";
      if (setting.value == "old") setting.value = value;
    }
  });
}

TEST(ToolFormats, EditValuesAndLoseComments) {
  EXPECT_EQ(with_values(ToolFormat::Npmrc, "; a\r\nb = old ; c\r\ndrop=1\r\nd='e;f'\r\ng", "new"),
            "b=new\nd='e;f'\ng=true\n");
  EXPECT_EQ(with_values(ToolFormat::Ini, "[a]\n# b\nc: old\ndrop =\n d\n e\nf = g\n h\n", "new"),
            "[a]\nc=new\nf=g\n    h\n");
  EXPECT_EQ(with_values(ToolFormat::Properties, "! a\nb : o\\\n  ld\nc=d\\:e\n", "new"),
            "b=new\nc=d\\:e\n");
  EXPECT_EQ(with_values(ToolFormat::Yarnrc, "\"@a:b\" \"old\"\ndrop true\n", "new"),
            "\"@a:b\" \"new\"\n");
  EXPECT_EQ(with_values(ToolFormat::Script, "a 'old' // it's\n/* \"b */drop = \"c\\\"\"", "new"),
            "a 'new' \ndrop = \"\"");
}

// A line with no value grows the most, by "=true".
RC_GTEST_PROP(ToolFormats, FlatOnesReadAnyText, ()) {
  const auto format = *rc::gen::element(ToolFormat::Npmrc, ToolFormat::Yarnrc, ToolFormat::Ini,
                                        ToolFormat::Properties, ToolFormat::Script);
  const auto text = *rc::gen::container<std::string>(
      rc::gen::elementOf(std::string("ab=: \t\r\n\\\"'#;[]/*\xff")));
  RC_PRE(format != ToolFormat::Ini || text.find('[') == std::string::npos);
  RC_ASSERT(with_values(format, text, "new").size() <= 8 * text.size());
}

TEST(ToolFormats, AHeadingThatIsNotClosedIsRefused) {
  EXPECT_THROW(with_values(ToolFormat::Ini, "[global\na = b\n", "new"), Error);
}

TEST(UrlLogins, AreRemovedButForAnAccountsName) {
  std::string text = "git+https://a:b@c@h/x@y,https://token@i ssh://git@j ssh://k:l@m";
  EXPECT_TRUE(remove_url_logins(text));
  EXPECT_EQ(text, "git+https://h/x@y,https://i ssh://git@j ssh://m");
  EXPECT_FALSE(remove_url_logins(text));
}

}  // namespace
}  // namespace corral::agent
