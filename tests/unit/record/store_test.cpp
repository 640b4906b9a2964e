#include "record/store.h"

#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "base/files.h"
#include "record/run_record.h"
#include "scratch_state.h"

namespace corral::record {
namespace {

using StoreTest = ScratchState;

bool is_on_disk(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0;
}

TEST(Timestamp, IsUtcWithMicroseconds) {
  const std::chrono::system_clock::time_point time(std::chrono::microseconds(1709210096000042));
  EXPECT_EQ(timestamp(time), "2024-02-29T12:34:56.000042Z");
}

TEST_F(StoreTest, FindsTheLatestRunOrAnyProjectsById) {
  EXPECT_TRUE(mentions(refusal_of([&] { find_run(locations_, ""); }), "no recorded run"));
  const ClaimedRun later = claim_run(locations_.project_state, "2026-01-02T00:00:00.000000Z");
  const ClaimedRun earlier = claim_run(locations_.project_state, "2026-01-01T00:00:00.000000Z");
  const ClaimedRun other = claim_run(locations_.project_state + "2", "2026-01-03T00:00:00.000000Z");
  EXPECT_EQ(find_run(locations_, "").id(), later.stored.id());
  EXPECT_EQ(find_run(locations_, other.stored.id()).record_path(), other.stored.record_path());
  EXPECT_TRUE(mentions(refusal_of([&] { find_run(locations_, "../x"); }), "there is no run"));
}

TEST_F(StoreTest, OldRecordsGoButNeverALiveOne) {
  const RunRecord live(locations_, {"agent"});
  // One launch in 16 prunes: that none of the last 400 does is a chance in 10^11.
  for (std::size_t count = 0; count < kKeptRecords + 450; ++count) RunRecord(locations_, {"x"});
  const std::vector<StoredRun> runs = list_runs(locations_.project_state);
  EXPECT_GT(runs.size(), kKeptRecords);
  EXPECT_LT(runs.size(), kKeptRecords + 403);
  EXPECT_EQ(runs.front().id(), live.id());
}

TEST_F(StoreTest, TheNextRunClearsOnlyADeadRunsSocket) {
  const ClaimedRun live = claim_run(locations_.project_state, "1");
  const StoredRun dead = claim_run(locations_.project_state, "2").stored;
  for (const StoredRun& run : {live.stored, dead}) {
    replace_file(live.project.get(), run.socket_name(), "");
  }
  claim_run(locations_.project_state, "3");
  EXPECT_TRUE(is_on_disk(locations_.project_state + "/" + live.stored.socket_name()));
  EXPECT_FALSE(is_on_disk(locations_.project_state + "/" + dead.socket_name()));
}

TEST_F(StoreTest, CleaningSparesALiveRunAndItsHome) {
  make_folders(locations_.project_state + "/home/cache");
  claim_run(locations_.project_state, "1");
  {
    const ClaimedRun live = claim_run(locations_.project_state, "2");
    const Cleaned cleaned = clean_project(locations_.project_state, true);
    EXPECT_TRUE(cleaned.in_use);
    EXPECT_EQ(cleaned.records, 1U);
    EXPECT_TRUE(live.stored.is_live());
    EXPECT_TRUE(is_on_disk(locations_.project_state + "/home/cache"));
  }
  EXPECT_FALSE(clean_project(locations_.project_state, false).home);
  EXPECT_TRUE(has_private_home(locations_.project_state));
  EXPECT_TRUE(clean_project(locations_.project_state, true).home);
  EXPECT_FALSE(is_on_disk(locations_.project_state));
}

TEST_F(StoreTest, ALaunchThatRacesACleanUpKeepsItsRecord) {
  for (int round = 0; round < 200; ++round) {
    const std::jthread cleaner([&] {
      for (int count = 0; count < 3; ++count) clean_project(locations_.project_state, true);
    });
    for (int count = 0; count < 3; ++count) {
      EXPECT_TRUE(claim_run(locations_.project_state, "1").stored.is_live());
    }
  }
}

TEST_F(StoreTest, RemovingATreeFollowsNoLinkAndReachesAnyDepth) {
  const Fd top = make_folders(root_);
  make_folders(root_ + "/precious/file");
  Fd level = make_folders(root_ + "/tree");
  for (int depth = 0; depth < 3000; ++depth) {
    ASSERT_EQ(symlinkat((root_ + "/precious").c_str(), level.get(), "link"), 0);
    ASSERT_EQ(mkdirat(level.get(), "down", 0700), 0);
    Fd next(openat(level.get(), "down", O_RDONLY | O_CLOEXEC));
    ASSERT_EQ(fchmod(level.get(), 0), 0);
    level = std::move(next);
  }
  level.reset();
  remove_tree(top.get(), "tree");
  remove_tree(top.get(), "tree");
  EXPECT_FALSE(is_on_disk(root_ + "/tree"));
  EXPECT_TRUE(is_on_disk(root_ + "/precious/file"));
}

}  // namespace
}  // namespace corral::record
