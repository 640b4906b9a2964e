#include "sandbox/writable_places.h"

#include <sys/statvfs.h>

#include <algorithm>

#include "base/files.h"
#include "host/kernel_tables.h"
#include "plan/launch_spec.h"
#include "sandbox/watchdog/reserve_watch.h"

namespace corral {

std::vector<WritablePlace> writable_places(const LaunchSpec& spec) {
  std::vector<WritablePlace> places;
  for (const Mount::Kind kind : {Mount::Kind::Host, Mount::Kind::Home, Mount::Kind::Installable}) {
    for (const Mount& mount : spec.mounts) {
      if (mount.kind != kind || !mount.writable) continue;
      const StagedFolder* staged = staged_source(spec, mount);
      if (kind == Mount::Kind::Installable) {
        places.push_back({mount.path, spec.places.state});
      } else {
        const bool is_overlaid = staged != nullptr && !staged->overlay.empty();
        places.push_back({mount.path, is_overlaid ? staged->overlay : source_path(mount)});
      }
    }
  }
  for (const std::string& point : own_mount_points()) {
    const Mount* around = mount_at(spec.mounts, point);
    if (around == nullptr || !around->source.empty()) continue;
    const bool is_granted = around->kind == Mount::Kind::Host && around->writable;
    if (around->kind == Mount::Kind::Pin || (is_granted && around->path != point)) {
      places.push_back({point, point});
    }
  }
  return places;
}

std::optional<std::uint64_t> largest_allocation(const Limits& limits,
                                                const std::vector<WritablePlace>& places) {
  std::optional<std::uint64_t> most;
  if (limits.resources.disk) most = limits.resources.disk->value;
  const std::optional<std::uint64_t> asked = asked_reserve(limits);
  if (asked == 0U) return most;
  for (const WritablePlace& place : places) {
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

std::optional<std::uint64_t> asked_reserve(const Limits& limits) {
  const auto& setting = limits.resources.disk_reserve;
  return setting ? std::optional(setting->value) : std::nullopt;
}

}  // namespace corral
