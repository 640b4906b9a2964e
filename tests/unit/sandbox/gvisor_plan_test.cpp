#include <gtest/gtest.h>

#include "protocol/encoding.h"
#include "sandbox/linux/command/gvisor/bundle.h"

namespace corral::sandbox {
namespace {

// Counting to the stated four billion would take minutes.
TEST(GvisorSpec, ACountOfVariablesEndsWithTheBytes) {
  const std::string identity_and_folders(29, '\0');
  const plan::LaunchSpec spec =
      spec_inside_gvisor(protocol::to_base64(identity_and_folders + "\xff\xff\xff\xff"));
  EXPECT_LE(spec.command.environment.size(), 1U);
  EXPECT_TRUE(spec.command.words.empty());
}

}  // namespace
}  // namespace corral::sandbox
