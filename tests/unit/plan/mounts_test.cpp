#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>

#include "base/path.h"
#include "plan/plan.h"

namespace corral::plan {
namespace {

enum class Visibility { None, Read, Write };

// A host on which every folder that a rule names exists.
Plan compile_rules(const std::vector<policy::FileRule>& rules) {
  policy::Policy policy;
  policy.fs.rules = rules;
  host::HostFacts host;
  host.locations = {"/p", "/home", "/home", "/p", "/config", "/state", "/state/p"};
  host.account = {1000, 1000, "user"};
  host.home = {"/home", FileKind::Folder};
  host.limits.physical_memory = 1ULL << 33;
  host.limits.hard_max_pids = host.limits.shared_max_pids = 100'000;
  for (const policy::FileRule& rule : rules)
    host.rule_paths.push_back({{rule.path, FileKind::Folder}});
  return compile(policy, host, {"true"});
}

Visibility visibility_by_mounts(const Plan& plan, std::string_view path) {
  Visibility sight = Visibility::None;
  for (const Mount& mount : plan.launch.mounts) {
    if (!is_within(path, mount.path)) continue;
    if (mount.kind == Mount::Kind::Host)
      sight = mount.writable ? Visibility::Write : Visibility::Read;
    if (mount.kind == Mount::Kind::Hide) sight = Visibility::None;
    if (mount.kind == Mount::Kind::Freeze) sight = std::min(sight, Visibility::Read);
  }
  return sight;
}

// The manual's words: the longer path wins, then the later layer, then the stricter rule.
Visibility visibility_by_rules(std::vector<policy::FileRule> rules, std::string_view path) {
  std::ranges::sort(rules, {}, [](const policy::FileRule& rule) {
    return std::tuple(rule.path.size(), rule.origin.rank, rule.access);
  });
  Visibility sight = is_within(path, "/p") ? Visibility::Write : Visibility::None;
  for (const policy::FileRule& rule : rules) {
    if (!is_within(path, rule.path)) continue;
    if (rule.access == policy::Access::ReadWrite) sight = Visibility::Write;
    if (rule.access == policy::Access::ReadOnly) sight = Visibility::Read;
    if (rule.access == policy::Access::DenyWrite) sight = std::min(sight, Visibility::Read);
    if (rule.access == policy::Access::Deny) sight = Visibility::None;
  }
  return sight;
}

const std::vector<std::string> kFolders = {"/p/a",   "/p/a/b",  "/p/a/b/c", "/p/a/b/c/d",
                                           "/p/a b", "/p/a.b",  "/q",       "/q/a",
                                           "/q/a/b", "/q/a/b/c"};

std::vector<policy::FileRule> random_rules() {
  std::vector<policy::FileRule> rules(*rc::gen::inRange(0, 12));
  for (policy::FileRule& rule : rules) {
    const auto pick = [](int count) { return *rc::gen::resize(100, rc::gen::inRange(0, count)); };
    rule = {static_cast<policy::Access>(pick(4)), *rc::gen::elementOf(kFolders), "",
            policy::Origin{policy::Origin::Layer::User, "file", 1, 1 + pick(3)}};
  }
  return rules;
}

TEST(Mounts, GiveWhatTheRulesSay) {
  EXPECT_TRUE(rc::check([] {
    for (int round = 0; round < 20; ++round) {
      const std::vector<policy::FileRule> rules = random_rules();
      const Plan plan = compile_rules(rules);
      for (const std::string& path : kFolders) {
        RC_ASSERT(visibility_by_mounts(plan, path) == visibility_by_rules(rules, path));
      }
    }
  }));
}

TEST(Mounts, LeaveNoFolderAboveACoverThatCouldBeRenamed) {
  EXPECT_TRUE(rc::check([] {
    const Plan plan = compile_rules(random_rules());
    for (const Mount& mount : plan.launch.mounts) {
      const std::string_view folder = parent_of(mount.path);
      if (visibility_by_mounts(plan, folder) != Visibility::Write) continue;
      RC_ASSERT(mount_at(plan.launch.mounts, folder)->path == folder);
    }
  }));
}

}  // namespace
}  // namespace corral::plan
