#include "run/prepare/windows.h"

#include <fmt/format.h>

#include <map>

#include "base/path.h"
#include "base/text.h"
#include "host/case_aliases.h"

namespace corral::run {
namespace {

void refuse_interop(const plan::Plan& plan, const host::Environment& host) {
  for (const plan::Mount& mount : plan.launch.mounts) {
    if (mount.kind != plan::Mount::Kind::Socket || !is_within(mount.path, "/run/WSL")) continue;
    throw Error(mount.path + " starts Windows programs, which no sandbox would confine",
                {{"fix", "leave that socket out"}});
  }
  const std::string& program = plan.launch.command.words.front();
  if (host.contains("WSL_DISTRO_NAME") && lowercase(program).ends_with(".exe")) {
    throw Error(program + " is a Windows program, which no sandbox would confine",
                {{"fix", "install its Linux version in WSL"}});
  }
}

// What a review stages there is a copy, on the file system of corral's state.
void refuse_aliased_covers(const plan::Plan& plan) {
  const plan::LaunchSpec& launch = plan.launch;
  std::map<std::string, std::string, std::less<>> covered;  // one path in each folder
  const auto add = [&](const std::string& path) {
    const plan::Mount* around = plan::mount_at(launch.mounts, parent_of(path));
    if (around != nullptr && around->kind != plan::Mount::Kind::Home &&
        around->kind != plan::Mount::Kind::Temporary && around->kind != plan::Mount::Kind::Hide &&
        plan::staged_around(launch, path) == nullptr) {
      covered.emplace(parent_of(path), path);
    }
  };
  for (const plan::Mount& mount : launch.mounts) {
    if (mount.is_cover() || mount.kind == plan::Mount::Kind::Text) add(mount.path);
  }
  for (const auto& guarded : plan.workspace.guard.covered) add(guarded.path);
  if (plan.workspace.scan.mode.value >= policy::ScanMode::Mask)
    add(join_path(plan.locations.project, ".env"));
  for (const policy::FileRule& rule : plan.workspace.scan.deny_globs)
    add(join_path(rule.path, name_of(rule.glob)));

  for (const auto& [folder, path] : covered) {
    if (!host::has_case_aliases(folder)) continue;
    std::vector<Fix> fixes = {{"keep it on Linux's own file system, such as in", "~/src"}};
    if (is_within(path, plan.locations.project))
      fixes.push_back({"or work on a copy", "corral --review ..."});
    throw Error(fmt::format("{} cannot be protected: its file system ignores letter case, as a "
                            "Windows drive does, so another spelling would reach it",
                            abbreviate(path, plan.locations.home)),
                fixes);
  }
}

}  // namespace

void refuse_beyond_linux(const plan::Plan& plan, const host::Environment& host) {
  if (plan.platform != host::Platform::Linux) return;
  refuse_interop(plan, host);
  refuse_aliased_covers(plan);
}

}  // namespace corral::run
