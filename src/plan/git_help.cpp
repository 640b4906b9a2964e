#include "plan/git_help.h"

#include <algorithm>

#include "base/path.h"
#include "host/helped_programs.h"
#include "plan/environment.h"
#include "plan/plan.h"

namespace corral::plan {
namespace {

std::string real_program_for(std::string launcher) {
  std::ranges::replace(launcher, '/', kHelpSeparator);
  return join_path(kHelpFolder, launcher);
}

bool may_hide_project_files(const Plan& plan) {
  const Mount* project = mount_at(plan.launch.mounts, plan.locations.project);
  return project != nullptr && project->kind != Mount::Kind::Hide &&
         (covers_new_files(plan.workspace.scan) ||
          std::ranges::any_of(plan.launch.mounts, [&](const Mount& mount) {
            return mount.kind == Mount::Kind::Hide && is_within(mount.path, plan.locations.project);
          }));
}

// Any other may find its libraries by its own path, as conda's do, and so must be started there.
bool is_systems(std::string_view program) {
  const std::string_view folder = parent_of(program);
  return folder == "/usr/bin" || folder == "/bin" || name_of(folder) == "git-core";
}

Mount file_from(const std::string& source, const std::string& path, bool map_owner = false) {
  return {Mount::Kind::Host, path, FileKind::File, false, source, map_owner};
}

void help_in_place(const std::string& program, const std::string& launcher, bool map_owner,
                   Plan& plan) {
  put_mount(plan.launch, file_from(plan.launch.image.value_or("") + program,
                                   real_program_for(program), map_owner));
  // A build runs the others so often that they get the launcher only once there is a need.
  if (name_of(program) == "git" || name_of(program) == "ln" || name_of(program) == "rm") {
    put_mount(plan.launch, file_from(launcher, program));
  } else {
    plan.workspace.guard.file_tools.push_back(program);
  }
}

void help_by_path(const std::string& program, const std::string& launcher, Plan& plan) {
  const std::string path = join_path(kHelpPathFolder, name_of(program));
  put_mount(plan.launch, file_from(launcher, path));
  put_mount(plan.launch,
            {Mount::Kind::Link, real_program_for(path), FileKind::Link, false, program});
}

// git drops the record of a work tree whose .git it cannot find, and the staged changes with it.
void show_other_work_trees(const host::HostFacts& host, Plan& plan) {
  for (const std::string& tree : host.other_work_trees) {
    const std::string path = join_path(tree, ".git");
    const Mount* around = mount_at(plan.launch.mounts, path);
    if (plan.platform == host::Platform::Macos) {
      plan.launch.seatbelt.known_to_exist.push_back(path);
    } else if (around == nullptr || around->kind == Mount::Kind::Home ||
               around->kind == Mount::Kind::Temporary) {
      put_mount(plan.launch, {Mount::Kind::Text, path, FileKind::File, false,
                              "This work tree is outside the sandbox.\n"});
    }
  }
}

}  // namespace

void plan_git_help(const policy::Policy& policy, const host::HostFacts& host, Plan& plan) {
  if (plan.platform != host::Platform::Linux || plan.launch.locks.holds_gvisor ||
      !plan.launch.locks.preloads) {
    return show_other_work_trees(host, plan);
  }
  if (!plan.workspace.guard.has_copies && !may_hide_project_files(plan) &&
      host.other_work_trees.empty()) {
    return;
  }
  const std::string launcher = join_path(parent_of(host.locations.gateway), "corral-git");
  const bool can_cover = !policy.sudo.value && !plan.launch.locks.nested;
  bool uses_path = false;
  put_mount(plan.launch, file_from(launcher, kHelpLauncher));
  put_mount(plan.launch, file_from(launcher + ".so", kHelpLibrary));
  for (const auto& [program, is_first] : host.helped_programs) {
    const Mount* around = mount_at(plan.launch.mounts, program);
    const bool is_git = name_of(program) == "git";
    if (around == nullptr || (!is_git && !plan.workspace.guard.has_copies)) continue;
    if (!can_cover || !is_systems(program)) {
      // A build would write the launcher's path into its files, so only git is worth that.
      if (!is_first || around->kind == Mount::Kind::Hide || (can_cover && !is_git)) continue;
      help_by_path(program, launcher, plan);
      uses_path = true;
      continue;
    }
    const bool is_images = around->kind == Mount::Kind::Image;
    if ((around->kind == Mount::Kind::Host || is_images) && !around->writable) {
      help_in_place(program, launcher, around->map_owner || is_images, plan);
    }
  }
  const policy::Origin origin{policy::Origin::Layer::Default, "guarded"};
  plan.explanation.rows.push_back({"process", "help", std::string(host::kHelpedPrograms), origin,
                                   "a library, for covered and denied files"});
  if (uses_path) prepend_to_path(kHelpPathFolder, origin, "holds that help", plan);
}

}  // namespace corral::plan
