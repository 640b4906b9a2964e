#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>

#include "base/files.h"
#include "base/resolve.h"
#include "git/repository.h"
#include "host/kernel_tables.h"

namespace corral::host {
namespace {

using namespace std::string_literals;

TEST(DotGitFile, ANulCannotPassAFolderOutsideForOneWithin) {
  std::string tree = resolve(testing::TempDir()).path + "/corral-tree-XXXXXX";
  ASSERT_NE(mkdtemp(tree.data()), nullptr);
  store_file(tree + "/.git", "gitdir: inner\n");
  EXPECT_EQ(git::find_repository(tree).git_folder, tree + "/inner");
  store_file(tree + "/.git", "gitdir: ..\0\n"s);
  EXPECT_EQ(git::find_repository(tree).git_folder, "");
  unlink((tree + "/.git").c_str());
  rmdir(tree.c_str());
}

TEST(KernelTables, AMountPointIsReadAsItsPath) {
  EXPECT_EQ(mount_points_in("2 1 0:3 / /a\\040b\\134040 rw - tmpfs none rw\n"),
            std::vector{"/a b\\040"s});
}

TEST(KernelTables, OnlyACgroupBelowTheTopCounts) {
  EXPECT_EQ(cgroup_in("1:cpu:/a\n0::/..b/c.scope\n"), "/..b/c.scope");
  EXPECT_EQ(cgroup_in("0::/../b\n"), "");
}

}  // namespace
}  // namespace corral::host
