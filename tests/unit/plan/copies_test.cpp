#include "plan/seatbelt/copies.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "base/path.h"
#include "policy/glob.h"

namespace corral {
namespace {

Plan staged_by_copy() {
  Plan plan;
  plan.places.project = "/u/work/p";
  plan.start_folder = "/u/work/p/src";
  plan.command = {"sh"};
  plan.mounts = {{Mount::Kind::Host, "/u/work/p", FileKind::Folder, true, "/state/copy"},
                 {Mount::Kind::Hide, "/u/work/p/keys"}};
  return plan;
}

TEST(WorkInCopy, MovesTheRulesAndLeavesTheProjectReadOnly) {
  Plan plan = staged_by_copy();

  work_in_copy(plan);

  EXPECT_EQ(plan.start_folder, "/state/copy/src");
  EXPECT_EQ(writable_grants(plan), std::vector<std::string>{"/state/copy"});
  EXPECT_EQ(mount_at(plan.mounts, "/state/copy/keys/a")->kind, Mount::Kind::Hide);
  EXPECT_EQ(mount_at(plan.mounts, "/u/work/p/keys/a")->kind, Mount::Kind::Hide);
}

TEST(WorkInCopy, AGlobFromAboveTheProjectCoversTheCopy) {
  Plan plan = staged_by_copy();
  plan.seatbelt.patterns = {
      {true, "/u", "**/*.pem"}, {true, "/u", "w*/*/a"}, {true, "/u", "x*/*/b"}};

  work_in_copy(plan);

  const auto is_denied = [&](std::string_view path) {
    return std::ranges::any_of(plan.seatbelt.patterns, [&](const auto& pattern) {
      return is_within(path, pattern.folder) &&
             matches_path(pattern.glob, relative_to(path, pattern.folder));
    });
  };
  EXPECT_TRUE(is_denied("/state/copy/deep/k.pem"));
  EXPECT_TRUE(is_denied("/state/copy/a"));
  EXPECT_FALSE(is_denied("/state/copy/b"));
  EXPECT_FALSE(is_denied("/state/copy/deep/a"));
}

}  // namespace
}  // namespace corral
