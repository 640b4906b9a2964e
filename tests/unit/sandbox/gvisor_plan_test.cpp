#include <gtest/gtest.h>

#include "protocol/encoding.h"
#include "sandbox/linux/command/gvisor/bundle.h"

namespace corral {
namespace {

// Counting to the stated four billion would take minutes.
TEST(GvisorSpec, ACountOfVariablesEndsWithTheBytes) {
  const std::string identity_and_folders(29, '\0');
  const LaunchSpec spec = spec_inside_gvisor(to_base64(identity_and_folders + "\xff\xff\xff\xff"));
  EXPECT_LE(spec.command.environment.size(), 1U);
  EXPECT_TRUE(spec.command.words.empty());
}

}  // namespace
}  // namespace corral
