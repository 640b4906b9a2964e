#include "sandbox/writable_places.h"

#include <sys/statvfs.h>

#include <algorithm>

#include "base/files.h"
#include "host/kernel_tables.h"
#include "plan/launch_spec.h"
#include "sandbox/watchdog/reserve_watch.h"

namespace corral::sandbox {

std::vector<WritablePlace> writable_places(const plan::LaunchSpec& spec) {
  std::vector<WritablePlace> locations;
  for (const plan::Mount::Kind kind : {plan::Mount::Kind::Host, plan::Mount::Kind::Home,
                                       plan::Mount::Kind::Installable, plan::Mount::Kind::Image}) {
    for (const plan::Mount& mount : spec.mounts) {
      if (mount.kind != kind || !mount.writable) continue;
      const plan::StagedFolder* staged = plan::staged_source(spec, mount);
      if (kind >= plan::Mount::Kind::Installable) {
        locations.push_back({mount.path, spec.locations.state});
      } else {
        const bool is_overlaid = staged != nullptr && !staged->overlay.empty();
        locations.push_back({mount.path, is_overlaid ? staged->overlay : plan::source_path(mount)});
      }
    }
  }
  for (const std::string& point : host::own_mount_points()) {
    const plan::Mount* around = plan::mount_at(spec.mounts, point);
    if (around == nullptr || !around->source.empty()) continue;
    const bool is_granted = around->kind == plan::Mount::Kind::Host && around->writable;
    if (around->kind == plan::Mount::Kind::Pin || (is_granted && around->path != point)) {
      locations.push_back({point, point});
    }
  }
  return locations;
}

std::optional<std::uint64_t> largest_allocation(const plan::Limits& limits,
                                                const std::vector<WritablePlace>& locations) {
  std::optional<std::uint64_t> most;
  if (limits.resources.disk) most = limits.resources.disk->value;
  const std::optional<std::uint64_t> asked = asked_reserve(limits);
  if (asked == 0U) return most;
  for (const WritablePlace& place : locations) {
    // Opened only by name, which does not set off an automount.
    const Fd opened(open(place.on_host.c_str(), kPathOnly | O_CLOEXEC));
    struct statvfs system {};
    if (!opened || fstatvfs(opened.get(), &system) < 0) continue;
    if (system.f_blocks == 0 || (system.f_flag & ST_RDONLY) != 0) continue;
    const std::uint64_t free = std::uint64_t{system.f_bavail} * system.f_frsize;
    const Reserve reserve =
        Reserve::of_bytes(std::uint64_t{system.f_blocks} * system.f_frsize, asked);
    const std::uint64_t room = free - std::min(free, reserve.kept + reserve.headroom);
    most = std::min(most.value_or(UINT64_MAX), std::max(room, reserve.allowance(free)));
  }
  return most;
}

std::optional<std::uint64_t> asked_reserve(const plan::Limits& limits) {
  const auto& setting = limits.resources.disk_reserve;
  return setting ? std::optional(setting->value) : std::nullopt;
}

}  // namespace corral::sandbox
