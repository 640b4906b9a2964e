#include "workspace/guard/file_state.h"

#include <gtest/gtest.h>

namespace corral::workspace {
namespace {

constexpr FileMoment kStart = 100'500'000'000;  // 100.5 s

bool counts_as_changed(timespec changed) {
  struct stat status {};
  status.st_ctim = changed;
  return has_changed_since(status, kStart);
}

TEST(HasChangedSince, TakesAFineTimeAsItIs) {
  EXPECT_FALSE(counts_as_changed({100, 499'999'999}));
  EXPECT_TRUE(counts_as_changed({100, 500'000'000}));
}

TEST(HasChangedSince, AllowsForAFileSystemThatRoundsDown) {
  EXPECT_TRUE(counts_as_changed({100, 0}));
  EXPECT_TRUE(counts_as_changed({99, 0}));
  EXPECT_FALSE(counts_as_changed({98, 0}));
}

}  // namespace
}  // namespace corral::workspace
