#include "plan/sight.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "policy/glob.h"

namespace corral {
namespace {

// Pins and links change nothing about what lies under them.
const Mount* deciding_mount(const Plan& plan, std::string_view path) {
  const Mount* mount = mount_at(plan.mounts, path);
  while (mount != nullptr &&
         (mount->kind == Mount::Kind::Pin || mount->kind == Mount::Kind::Link)) {
    mount = mount_at(plan.mounts, parent_of(mount->path));
  }
  return mount;
}

Sight::Kind kind_under(const Plan& plan, const Mount* mount) {
  if (mount == nullptr) return Sight::Kind::Absent;
  switch (mount->kind) {
    case Mount::Kind::Host:
    case Mount::Kind::Installable:
      return mount->writable ? Sight::Kind::Writable : Sight::Kind::ReadOnly;
    case Mount::Kind::Device:
    case Mount::Kind::Socket:
      return Sight::Kind::Writable;
    case Mount::Kind::Hide:
      return Sight::Kind::Denied;
    case Mount::Kind::Freeze:
      return std::min(kind_under(plan, deciding_mount(plan, parent_of(mount->path))),
                      Sight::Kind::ReadOnly);
    default:
      return Sight::Kind::Private;
  }
}

// On macOS, deny globs and guards also cover names that nothing has yet.
void narrow_by_seatbelt(const Plan& plan, Sight& sight) {
  const std::string folded = lowercase(sight.path);
  const auto narrow = [&](Sight::Kind kind, auto is_its_row) {
    if (sight.kind <= kind) return;
    sight.kind = kind;
    const auto row = std::ranges::find_if(plan.rows, is_its_row);
    sight.row = row == plan.rows.end() ? nullptr : &*row;
  };
  for (const std::string& guarded : plan.seatbelt.future_guarded) {
    if (!is_within(folded, lowercase(guarded)) || !plan.staged.empty()) continue;
    narrow(Sight::Kind::ReadOnly,
           [](const Row& row) { return row.subject.ends_with("not in use"); });
  }
  for (const SeatbeltPlan::Pattern& pattern : plan.seatbelt.patterns) {
    const auto is_around = [&](const std::string& folder) { return is_within(sight.path, folder); };
    if (!is_around(pattern.folder) || std::ranges::any_of(pattern.exceptions, is_around) ||
        !matches_path(lowercase(pattern.glob) + "/**", relative_to(folded, pattern.folder))) {
      continue;
    }
    narrow(pattern.hides ? Sight::Kind::Denied : Sight::Kind::ReadOnly, [&](const Row& row) {
      return row.rule.starts_with("deny") && row.subject.find(pattern.glob) != std::string::npos;
    });
  }
}

}  // namespace

Sight sight_without_links(const Plan& plan, const std::string& path) {
  const Mount* mount = deciding_mount(plan, path);
  Sight sight{kind_under(plan, mount), path, mount};
  if (mount == nullptr) return sight;
  // The scan's rows come last, and its covers take the place of others.
  const auto row = std::find_if(plan.rows.rbegin(), plan.rows.rend(), [&](const Row& candidate) {
    return std::ranges::count(candidate.paths, candidate.rule == "mask" ? path : mount->path) > 0;
  });
  if (row != plan.rows.rend()) sight.row = &*row;
  if (sight.row != nullptr && sight.row->rule == "mask") sight.kind = Sight::Kind::Masked;
  narrow_by_seatbelt(plan, sight);
  return sight;
}

Sight sight_of(const Plan& plan, const std::string& path, const ResolvedPath& where) {
  for (const Link& link : where.links) {
    const Mount* own = mount_at(plan.mounts, link.path);
    if (own != nullptr && own->kind == Mount::Kind::Link && own->path == link.path) continue;
    Sight sight = sight_without_links(plan, link.path);
    if (sight.shows_the_hosts()) continue;
    sight.path = normalise(path);
    return sight;
  }
  return sight_without_links(plan, where.blocked ? normalise(path) : where.path);
}

std::string cite_row(const Row& row, const Places& places) {
  return fmt::format("{} {} ({})", row.rule, abbreviate(row.subject, places.home),
                     row.origin.text());
}

}  // namespace corral
