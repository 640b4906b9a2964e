#include "host/engine_facts.h"

#include <gtest/gtest.h>

namespace corral::host {
namespace {

TEST(SubordinateIds, AreTheUsersFirstRangeThatIsLargeEnough) {
  constexpr std::string_view kText =
      "adam:100000:65536\nada:5000:100\n1001:300000:70000\nada:400000:65536";
  EXPECT_EQ(first_subordinate_id(kText, "ada", 1000), 400000U);
  EXPECT_EQ(first_subordinate_id(kText, "ada", 1001), 300000U);
  EXPECT_EQ(first_subordinate_id(kText, "ad", 100), 0U);
}

}  // namespace
}  // namespace corral::host
