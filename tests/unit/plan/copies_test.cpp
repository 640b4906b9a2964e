#include "plan/seatbelt/copies.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "base/path.h"
#include "policy/glob.h"

namespace corral::plan {
namespace {

LaunchSpec staged_by_copy() {
  LaunchSpec spec;
  spec.locations.project = "/u/work/p";
  spec.command.start_folder = "/u/work/p/src";
  spec.command.words = {"sh"};
  spec.mounts = {{Mount::Kind::Host, "/u/work/p", FileKind::Folder, true, "/state/copy"},
                 {Mount::Kind::Hide, "/u/work/p/keys"}};
  return spec;
}

TEST(WorkInCopy, MovesTheRulesAndLeavesTheProjectReadOnly) {
  LaunchSpec spec = staged_by_copy();

  work_in_copy(spec);

  EXPECT_EQ(spec.command.start_folder, "/state/copy/src");
  EXPECT_EQ(writable_grants(spec), std::vector<std::string>{"/state/copy"});
  EXPECT_EQ(mount_at(spec.mounts, "/state/copy/keys/a")->kind, Mount::Kind::Hide);
  EXPECT_EQ(mount_at(spec.mounts, "/u/work/p/keys/a")->kind, Mount::Kind::Hide);
}

TEST(WorkInCopy, AGlobFromAboveTheProjectCoversTheCopy) {
  LaunchSpec spec = staged_by_copy();
  spec.seatbelt.patterns = {
      {true, "/u", "**/*.pem"}, {true, "/u", "w*/*/a"}, {true, "/u", "x*/*/b"}};

  work_in_copy(spec);

  const auto is_denied = [&](std::string_view path) {
    return std::ranges::any_of(spec.seatbelt.patterns, [&](const auto& pattern) {
      return is_within(path, pattern.folder) &&
             policy::matches_path(pattern.glob, relative_to(path, pattern.folder));
    });
  };
  EXPECT_TRUE(is_denied("/state/copy/deep/k.pem"));
  EXPECT_TRUE(is_denied("/state/copy/a"));
  EXPECT_FALSE(is_denied("/state/copy/b"));
  EXPECT_FALSE(is_denied("/state/copy/deep/a"));
}

}  // namespace
}  // namespace corral::plan
