#include "host/guard_list.h"

#include <gtest/gtest.h>

namespace corral::host {
namespace {

TEST(GuardList, KnowsGuardedPathsAtAnyDepthAndInAnyCase) {
  for (const char* path :
       {".envrc", "a/b/.ENVRC", "a/.vscode/tasks.json", ".husky/_/h", "sub/.git", ".git/config",
        "a/.git/hooks/pre-push", ".git/modules/a/b/config", ".git/worktrees/w/commondir",
        ".git/con\ufb01g", "node_modules/x/.git/hooks/y", ".git/modules/refs/config",
        ".git/modules/refs/heads/hooks/x", ".git/modules/a/refs/config",
        ".git/worktrees/refs/commondir"}) {
    EXPECT_TRUE(is_guarded(path)) << path;
  }
  for (const char* path :
       {"src/config", "envrc", ".vscode/extensions.json", ".git/HEAD", ".git/refs/heads/config",
        ".git/modules/a/refs/heads/hooks", ".git/hooks/update.sample", "node_modules/x/.envrc"}) {
    EXPECT_FALSE(is_guarded(path)) << path;
  }
}

}  // namespace
}  // namespace corral::host
