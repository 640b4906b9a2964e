#include "workspace/guard/fields.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace corral::workspace {
namespace {

TEST(StoredFields, KeepTheirSpelling) {
  EXPECT_EQ(FieldWriter("held 1").text("a\nb").text("").number(42).bytes(),
            "6:held 1\n3:a\nb\n0:\n2:42\n");
}

RC_GTEST_PROP(StoredFields, AnyBytesComeBack, (const std::string& text, std::uint64_t number)) {
  const std::string bytes = FieldWriter("f").text(text).number(number).bytes();
  FieldReader reader(bytes, "f");
  RC_ASSERT(reader.text() == text);
  RC_ASSERT(reader.number() == number);
  RC_ASSERT(reader.is_sound() && !reader.has_more());
}

RC_GTEST_PROP(StoredFields, ACutFieldIsNotSound, (const std::string& text)) {
  std::string bytes = FieldWriter("f").text(text).bytes();
  bytes.resize(*rc::gen::inRange<std::size_t>(0, bytes.size()));
  FieldReader reader(bytes, "f");
  RC_ASSERT(reader.text().empty());
  RC_ASSERT_FALSE(reader.is_sound());
}

TEST(StoredFields, AnotherFormatGivesNothing) {
  FieldReader reader("1:g\n1:a\n", "f");
  EXPECT_EQ(reader.text(), "");
  EXPECT_FALSE(reader.is_sound());
}

TEST(StoredFields, DamageIsNotANumber) {
  for (const char* field : {"0:\n", "1:x\n", "2:-1\n", "3:12x\n", "20:99999999999999999999\n",
                            "18446744073709551615:1\n", "99999999999999999999:\n"}) {
    const std::string bytes = std::string("1:f\n") + field;
    FieldReader reader(bytes, "f");
    reader.number();
    EXPECT_FALSE(reader.is_sound()) << field;
  }
}

}  // namespace
}  // namespace corral::workspace
