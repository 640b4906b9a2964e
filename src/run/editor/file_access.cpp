#include "run/editor/file_access.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/path.h"
#include "base/resolve.h"
#include "plan/visibility.h"
#include "workspace/scan/covers.h"
#include "workspace/scan/secret_file.h"

namespace corral::run {
namespace {

// An editor may take ".." away before it follows a link, and /proc/self is another process there.
bool leads_to_one_file(const std::string& path, const ResolvedPath& where) {
  const auto is_control = [](unsigned char letter) { return letter < ' '; };
  return normalise(path) == path && std::ranges::none_of(path, is_control) && !where.blocked &&
         std::ranges::none_of(where.links, host::is_kernel_path, &Link::path);
}

// The plan does not know of a file that was covered after the launch.
bool has_secret_to_mask(const plan::Plan& plan, const std::string& path) {
  if (plan.workspace.scan.mode.value < policy::ScanMode::Mask ||
      workspace::is_passed_over(plan, path)) {
    return false;
  }
  return !workspace::scan_for_secrets(
              {.paths = {path}, .threads = 1, .most_bytes = workspace::kMaxMaskedBytes})
              .found.empty();
}

bool is_private_copy(const plan::Plan& plan, const std::string& path) {
  return !plan.launch.staged.empty() ||
         std::ranges::any_of(plan.workspace.guard.covered,
                             [&](const auto& covered) { return is_within(path, covered.path); });
}

}  // namespace

editor::Access editor_access(const plan::Plan& plan, const std::string& path) {
  using editor::Access;
  if (!path.starts_with('/')) return Access::None;
  const ResolvedPath where = resolve(path);
  if (!leads_to_one_file(path, where)) return Access::None;
  const plan::Visibility seen = plan::visibility_without_links(plan, where.path);
  if (!host::can_be_project(plan.locations) || !is_within(where.path, plan.locations.project))
    return seen.shows_the_hosts() ? Access::Granted : Access::None;
  const policy::FileRule* glob = plan::deny_glob_over(plan.workspace.scan, where.path);
  if (!seen.shows_the_hosts() || (glob != nullptr && glob->access == policy::Access::Deny))
    return Access::Hidden;
  struct stat status {};
  if (lstat(where.path.c_str(), &status) == 0) {
    if (S_ISDIR(status.st_mode)) return Access::Readable;
    if (!S_ISREG(status.st_mode)) return Access::None;
    if (has_secret_to_mask(plan, where.path)) return Access::Hidden;
  }
  const bool can_write = seen.kind == plan::Visibility::Kind::Writable && glob == nullptr &&
                         !is_private_copy(plan, where.path);
  return can_write ? Access::Writable : Access::Readable;
}

}  // namespace corral::run
