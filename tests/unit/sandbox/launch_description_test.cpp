#include "sandbox/linux/launch_description.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include "base/error.h"

namespace corral::sandbox {
namespace {

std::string encoded(LaunchDescription& description) {
  const Fd file(memfd_create("launch", MFD_CLOEXEC));
  encode_launch(description, file.get());
  lseek(file.get(), 0, SEEK_SET);
  return read_all(file.get(), 1 << 20).value();
}

LaunchDescription sample_launch() {
  LaunchDescription description;
  plan::LaunchSpec& spec = description.spec;
  spec.mounts = {{plan::Mount::Kind::Text, "/a", FileKind::File, false, std::string("\0\xff", 2)}};
  spec.home_files.fresh = {{"gone", std::nullopt}, {"kept", ""}};
  spec.named_grants.all = {"/b", "/c"};
  spec.limits.resources.memory = {{5, {policy::Origin::Layer::Flag, "--memory"}}};
  spec.command.words = {"sh", ""};
  return description;
}

// Decoding closes the process's other descriptors, so it is done in a child.
TEST(LaunchDescriptionDeathTest, ArrivesWhole) {
  LaunchDescription sent = sample_launch();
  const std::string bytes = encoded(sent);
  const auto arrives = [&] {
    LaunchDescription taken;
    decode_launch(bytes, taken);
    return taken.spec.mounts == sent.spec.mounts &&
           taken.spec.home_files.fresh == sent.spec.home_files.fresh &&
           encoded(taken).size() == bytes.size() &&
           taken.spec.limits.resources.memory.value().origin.source == "--memory";
  };
  EXPECT_EXIT(_exit(arrives() ? 0 : 1), testing::ExitedWithCode(0), "");
}

TEST(LaunchDescriptions, OneThatIsCutOrTooLongIsRefused) {
  LaunchDescription sent = sample_launch();
  const std::string bytes = encoded(sent);
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    LaunchDescription part;
    EXPECT_THROW(decode_launch(bytes.substr(0, size), part), Error) << size;
  }
  LaunchDescription longer;
  EXPECT_THROW(decode_launch(bytes + "x", longer), Error);
}

}  // namespace
}  // namespace corral::sandbox
