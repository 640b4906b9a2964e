#include "plan/scan.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <map>

#include "base/path.h"
#include "host/rule_paths.h"
#include "plan/plan.h"
#include "policy/glob.h"
#include "policy/layer.h"

namespace corral::plan {

void plan_scan(const policy::Policy& policy, const host::HostFacts& host, Plan& plan) {
  for (const ResolvedPath& where : host::paths_of_rules(policy, host, host::is_exact_grant)) {
    if (where.kind != FileKind::Missing) plan.workspace.scan.exempt.push_back(where.path);
  }
  std::ranges::copy_if(
      policy.fs.rules, std::back_inserter(plan.workspace.scan.deny_globs),
      [](const policy::FileRule& rule) { return !host::is_grant(rule) && !rule.glob.empty(); });
  plan.workspace.scan.mode = policy.scan.value_or(
      policy.agent ? policy::Setting<policy::ScanMode>{policy::ScanMode::Mask, policy.agent->origin}
                   : policy::Setting<policy::ScanMode>{});
  if (covers_new_files(plan.workspace.scan) && plan.platform == host::Platform::Linux) {
    plan.explanation.known_gaps.emplace_back(
        "a match of a deny glob, or a secret file, that the host makes during the run is open for "
        "an instant; if the "
        "command was writing then too, it stays open unless it looks like a secret");
  }
  if (!policy.scan && !policy.agent) return;
  constexpr std::array<const char*, policy::kScanNames.size()> kEffects = {
      "nothing is scanned", "a scan beside the launch names secrets",
      "a scan before the launch; masked copies", "a scan before the launch; covering mounts",
      "a scan before the launch"};
  const auto mode = static_cast<std::size_t>(plan.workspace.scan.mode.value);
  plan.explanation.rows.push_back({"fs", "scan", std::string(policy::kScanNames.at(mode)),
                                   plan.workspace.scan.mode.origin, kEffects.at(mode)});
  if (plan.workspace.scan.mode.value >= policy::ScanMode::Mask) {
    plan.explanation.known_gaps.emplace_back(
        "the scan knows secrets by their shapes and their files' names: not in git's history, in "
        "archives or among installed packages");
  }
}

bool is_shown(const LaunchSpec& spec, const std::string& path) {
  const auto shows = [](const Mount& mount) {
    return mount.kind != Mount::Kind::Hide && mount.kind != Mount::Kind::Home &&
           (mount.kind != Mount::Kind::Temporary || !mount.source.empty()) &&
           mount.kind != Mount::Kind::Text;
  };
  const Mount* around = mount_at(spec.mounts, path);
  if (around != nullptr && shows(*around)) return true;
  const auto next = std::ranges::upper_bound(spec.mounts, path, path_order, &Mount::path);
  return next != spec.mounts.end() && is_within(next->path, path);
}

const policy::FileRule* deny_glob_over(const ScanSpec& scan, std::string_view path) {
  const policy::FileRule* strictest = nullptr;
  for (const policy::FileRule& rule : scan.deny_globs) {
    const auto is_matched = [&](std::string_view inner) {
      return is_within(inner, rule.path) &&
             policy::matches_path(rule.glob + "/**", relative_to(inner, rule.path));
    };
    const auto lifts = [&](const std::string& granted) {
      return is_within(path, granted) && is_matched(granted);
    };
    if (is_matched(path) && std::ranges::none_of(scan.exempt, lifts) &&
        (strictest == nullptr || rule.access > strictest->access)) {
      strictest = &rule;
    }
  }
  return strictest;
}

void add_covers(LaunchSpec& spec, std::vector<Mount> covers, bool pins) {
  std::map<std::string, Mount, std::less<>> added;
  for (Mount& cover : covers) {
    const std::string path = cover.path;
    added[path] = std::move(cover);
    const Mount* around = mount_at(spec.mounts, parent_of(path));
    if (!pins || around == nullptr || !around->writable) continue;
    for (std::string folder(parent_of(path)); folder.size() > around->path.size();
         folder = parent_of(folder)) {
      added.try_emplace(folder, Mount{Mount::Kind::Pin, folder, FileKind::Folder, true});
    }
  }
  std::erase_if(spec.mounts, [&](const Mount& mount) { return added.contains(mount.path); });
  for (auto& [path, mount] : added) spec.mounts.push_back(std::move(mount));
  std::ranges::stable_sort(spec.mounts, path_order, &Mount::path);
}

}  // namespace corral::plan
