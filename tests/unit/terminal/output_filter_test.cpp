#include "terminal/output_filter.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <string>
#include <vector>

namespace corral::terminal {
namespace {

std::string filtered(std::string_view bytes) {
  return OutputFilter().feed(bytes);
}

ScreenState screen_after(std::string_view bytes) {
  OutputFilter filter;
  filter.feed(bytes);
  return filter.screen();
}

// Pieces of good and bad sequences, so that random text is mostly near misses.
std::string random_terminal_text() {
  static const std::vector<std::string> kPieces{"\033",
                                                "\033",
                                                "\033[",
                                                "\033]",
                                                "\033P",
                                                "\033_",
                                                "\033\\",
                                                "\a",
                                                "\030",
                                                "\n",
                                                "\x9b",
                                                "\x9c",
                                                "\x9d",
                                                "\xc2",
                                                "\xe2",
                                                "\xc2\x9d",
                                                "\xe2\x9c\xb3",
                                                "52",
                                                "0",
                                                "2",
                                                "21",
                                                ";",
                                                ":",
                                                "?",
                                                "t",
                                                "m",
                                                "h",
                                                "l",
                                                "n",
                                                "u",
                                                ">",
                                                "$q",
                                                "c;aGk=",
                                                "1049",
                                                "\033[?1049h",
                                                "\033[>1u",
                                                "\033[<u",
                                                "\033[?25l",
                                                "\033[31m",
                                                "\005",
                                                "\033]52;",
                                                "\033]2;",
                                                "\033[21",
                                                "\033]8;;http://a\a"};
  std::string text;
  for (int count = *rc::gen::inRange(0, 80); count > 0; --count) {
    if (*rc::gen::resize(100, rc::gen::inRange(0, 12)) == 0) {
      text += *rc::gen::resize(100, rc::gen::arbitrary<char>());
    } else {
      text += *rc::gen::elementOf(kPieces);
    }
  }
  return text;
}

TEST(OutputFilter, PassesWhatProgramsNeed) {
  for (const std::string text : {
           "plain\ttext\r\n\b\a",
           "héllo ✳ 世界 🎉 ”quoted”",
           "\033[1;31mred\033[0m\033[38;2;1;2;3m\033[38:2::1:2:3m\033[4:3m",
           "\033[2J\033[10;20H\033[K\033[1;24r\0337\0338\033M\033(0q\033(B\033[2 q",
           "\033[?1049h\033[?25l\033[?2004h\033[?1000;1006h\033[?1004h\033[?2026h",
           "\033[6n\033[c\033[>c\033[>0q\033[?u\033[18t\033[?2026$p\033]11;?\a",
           "\033[>1u\033[<u\033[>4;2m\033[22;0;0t\033[23;0;0t",
           "\033]0;✳ a title\a\033]2;another\033\\",
           "\033]8;id=1;https://example.com/?a=b;c\033\\link\033]8;;\033\\",
           "\033]9;done\a\033]9;4;1;50\a\033]777;notify;a;b\a\033]4;1;rgb:ff/00/00\a",
       }) {
    EXPECT_EQ(filtered(text), text);
  }
}

TEST(OutputFilter, DropsClipboardFileAndRemoteControlSequences) {
  for (const std::string text : {
           "\033]52;c;aGk=\a",
           "\033]52;c;?\033\\",
           "\033]052;c;aGk=\a",
           "\033]+52;c;aGk=\a",
           "\033] 52;c;aGk=\a",
           "\033]4294967348;c;aGk=\a",
           "\033]5\n2;c;aGk=\a",
           "\033]5\1772;c;aGk=\a",
           "\033\177]52;c;aGk=\a",
           "\033]52;c;aGk=\xc2\x9c",
           "\033]2;unfinished\033]52;c;aGk=\a",
           "\033Ptmux;\033\033]52;c;aGk=\a\033\\",
           "\033P\033]52;c;aGk=\a\033\\",
           "\033]5522;type=read;\033\\",
           "\033[?5522h",
           "\033[?25;5522h",
           "\033]5113;ac=send\033\\",
           "\033P@kitty-cmd{\"cmd\":\"ls\"}\033\\",
           "\033_Gt=f;L2V0Yw==\033\\",
           "\033]1337;Copy=:aGk=\a",
           "\033]1337;File=name=YQ==:aGk=\a",
           "\033]50;CopyToClipboard=\a",
           "\033]9;7;calc\a",
           "\033]9; 7;calc\a",
           "\033]7;file:///elsewhere\a",
           "\033]8;;ssh://host\a",
           "\033[5i",
       }) {
    EXPECT_EQ(filtered("<" + text + ">"), "<>") << testing::PrintToString(text);
  }
}

TEST(OutputFilter, DropsWhatMakesTheTerminalTypeChosenText) {
  for (const std::string text :
       {"\033[21t", "\033[20t", "\033[021t", "\033[21;0t", "\033[22;21t", "\033[65557t",
        "\033[21:0t", "\033]2;?\a", "\033P$qtext\033\\", "\033P+q6869\033\\", "\033]50;?\a",
        "\033]4;text;?\a", "\033[?1234$p", "\033[1;1;1;1;1;1*y", "\005", "\033Z"}) {
    EXPECT_EQ(filtered("<" + text + ">"), "<>") << testing::PrintToString(text);
  }
}

TEST(OutputFilter, KeepsTheTerminalInUtf8WithSevenBitControls) {
  EXPECT_EQ(filtered("\033%@\033 G\033[?2l\033[?38h\033[62;0\"p"), "");
  EXPECT_EQ(filtered("\xc2\x9d"
                     "52;c;aGk=\xc2\x9c"),
            "52;c;aGk=");
  EXPECT_EQ(filtered("\x9d"
                     "52;c;aGk=\x9c"),
            "�52;c;aGk=�");
  EXPECT_EQ(filtered("\xc0\x9b]\xe0\x80\x9b]"), "��]���]");
}

TEST(OutputFilter, DropsSequencesPastItsLimits) {
  const auto title = [](std::size_t size) { return "\033]2;" + std::string(size - 2, 'x') + "\a"; };
  EXPECT_EQ(filtered(title(OutputFilter::kLongestCommand)), title(OutputFilter::kLongestCommand));
  EXPECT_EQ(filtered(title(OutputFilter::kLongestCommand + 1) + "after"), "after");
  EXPECT_EQ(filtered("\033[" + std::string(OutputFilter::kLongestControlSequence, ';') + "mafter"),
            "after");
}

TEST(OutputFilter, CountsQueriesAndDropsThemOnRequest) {
  OutputFilter filter;
  filter.feed("\033[31m\033[6n\033[5n\033[?1000h");
  EXPECT_EQ(filter.queries(), 3);
  EXPECT_EQ(filter.status_queries(), 1);
  filter.allow_queries(false);
  EXPECT_EQ(filter.feed("\033[6n\033]11;?\a\033[?1003h\033[?1000l"), "\033[?1000l");
  EXPECT_EQ(filter.queries(), 3);
}

TEST(OutputFilter, GivesTheSameOutputForAnyChunking) {
  EXPECT_TRUE(rc::check([] {
    const std::string text = random_terminal_text();
    OutputFilter filter;
    std::string output;
    for (std::size_t at = 0, size = 0; at < text.size(); at += size) {
      size = *rc::gen::resize(100, rc::gen::inRange<std::size_t>(1, 8));
      output += filter.feed(text.substr(at, size));
    }
    RC_ASSERT(output == filtered(text));
    RC_ASSERT(filter.screen().undo() == screen_after(text).undo());
  }));
}

TEST(OutputFilter, NeverAssemblesAForbiddenSequenceFromWhatItKeeps) {
  EXPECT_TRUE(rc::check([] {
    const std::string output = filtered(random_terminal_text());
    RC_ASSERT(filtered(output) == output);
    for (const char* forbidden : {"\033]52", "\033P", "\033_", "\033[21t", "\xc2\x9d", "\005"}) {
      RC_ASSERT(output.find(forbidden) == std::string::npos);
    }
  }));
}

TEST(ScreenState, UndoesOnlyWhatWasLeftOn) {
  EXPECT_EQ(screen_after("text\033[31m\033[0m\033[?25l\033[?25h\033[?1049h\033[?1049l").undo(), "");
  EXPECT_EQ(screen_after("\033[?1000;1006h\033[?25l").undo(), "\033[?1000l\033[?1006l\033[?25h");
  EXPECT_EQ(screen_after("\033]11;#000\a\033]10;?\a").undo(), "\033]111\a");
  EXPECT_EQ(screen_after("\033]8;;http://a\a").undo(), "\033]8;;\033\\");
}

TEST(ScreenState, KeepsAKeyboardStackForEachScreen) {
  const ScreenState screen = screen_after("\033[>1u\033[?1049h\033[>3u\033[>5u");
  EXPECT_EQ(screen.undo(), "\033[<2u\033[?1049l\033[<1u");
  EXPECT_EQ(screen.redo(), "\033[>1u\033[?1049h\033[>3u\033[>5u");
}

TEST(ScreenState, LeavesNothingAfterItsOwnUndo) {
  EXPECT_TRUE(rc::check([] {
    const std::string output = filtered(random_terminal_text());
    RC_ASSERT(screen_after(output + screen_after(output).undo()).undo().empty());
  }));
}

}  // namespace
}  // namespace corral::terminal
