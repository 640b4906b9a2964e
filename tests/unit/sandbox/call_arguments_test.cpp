// This process stands in for the caller.

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <climits>

#include "sandbox/linux/launcher/dispatch/socket_files.h"

namespace corral::sandbox {
namespace {

TEST(CallArguments, APathEndsWithinTheKernelsLimitWhereverItStarts) {
  const Call call(-1, {.pid = static_cast<std::uint32_t>(getpid())});
  alignas(512) std::array<char, std::size_t{2} * PATH_MAX> memory{};
  std::fill_n(memory.begin(), PATH_MAX + 1, 'a');
  EXPECT_EQ(call.read_path(std::bit_cast<std::uint64_t>(&memory[2])).size(), PATH_MAX - 1U);
  EXPECT_THROW(static_cast<void>(call.read_path(std::bit_cast<std::uint64_t>(&memory[1]))),
               CallFailed);
}

TEST(CallArguments, ADescriptorHasOnlyTheNameThatProcGivesIt) {
  const DescriptorPath own =
      DescriptorPath::parse("/proc/self/fd/30/a/b").value_or(DescriptorPath{});
  EXPECT_EQ(own.number, 30);
  EXPECT_EQ(own.rest, "a/b");
  for (const std::string name : {"3x/a", "03", "-1", "", "4294967299"}) {
    EXPECT_FALSE(DescriptorPath::parse("/proc/self/fd/" + name)) << name;
  }
}

}  // namespace
}  // namespace corral::sandbox
