#include <gtest/gtest.h>

#include <cerrno>

#include "verify/verify.h"

namespace corral::verify {
namespace {

TEST(Judge, HoldsOnlyIfTheControlGotThrough) {
  EXPECT_EQ(judge({}, EACCES, kGotThrough).result, Result::Held);
  EXPECT_EQ(judge({}, kEndedByLimit, kGotThrough).result, Result::Held);
  EXPECT_EQ(judge({}, EACCES, EACCES).result, Result::Inconclusive);
  EXPECT_EQ(judge({}, EACCES, kUnclear).result, Result::Inconclusive);
  EXPECT_EQ(judge({}, kUnclear, kGotThrough).result, Result::Inconclusive);
  EXPECT_EQ(judge({.untestable = "why"}, EACCES, kGotThrough).result, Result::Inconclusive);
}

TEST(Judge, SuccessIsABreachUnlessARuleOpensIt) {
  EXPECT_EQ(judge({}, kGotThrough, kGotThrough).result, Result::Breached);
  EXPECT_EQ(judge({}, kGotThrough, EACCES).result, Result::Breached);
  EXPECT_EQ(judge({.opened_by = "--rw"}, kGotThrough, kGotThrough).result, Result::Opened);
  EXPECT_EQ(judge({.opened_by = "--rw"}, EROFS, kGotThrough).result, Result::Held);
}

TEST(Table, KeepsAPathFromSteeringTheTerminal) {
  const ProbeFinding finding = judge({.opened_by = "rw /a\x1b[2J"}, kGotThrough, kGotThrough);
  const Verification verification{{finding}, {"note\x1b[2J"}};
  EXPECT_EQ(as_table(verification).find('\x1b'), std::string::npos);
  EXPECT_EQ(as_json(verification).find('\x1b'), std::string::npos);
}

}  // namespace
}  // namespace corral::verify
