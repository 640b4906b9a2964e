#include "plan/visibility.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "policy/glob.h"

namespace corral::plan {
namespace {

// Pins and links change nothing about what lies under them.
const Mount* deciding_mount(const Plan& plan, std::string_view path) {
  const Mount* mount = mount_at(plan.launch.mounts, path);
  while (mount != nullptr &&
         (mount->kind == Mount::Kind::Pin || mount->kind == Mount::Kind::Link)) {
    mount = mount_at(plan.launch.mounts, parent_of(mount->path));
  }
  return mount;
}

Visibility::Kind kind_under(const Plan& plan, const Mount* mount) {
  if (mount == nullptr) return Visibility::Kind::Absent;
  switch (mount->kind) {
    case Mount::Kind::Host:
    case Mount::Kind::Installable:
      return mount->writable ? Visibility::Kind::Writable : Visibility::Kind::ReadOnly;
    case Mount::Kind::Device:
    case Mount::Kind::Socket:
      return Visibility::Kind::Writable;
    case Mount::Kind::Hide:
      return Visibility::Kind::Denied;
    case Mount::Kind::Freeze:
      return std::min(kind_under(plan, deciding_mount(plan, parent_of(mount->path))),
                      Visibility::Kind::ReadOnly);
    default:
      return Visibility::Kind::Private;
  }
}

// On macOS, deny globs and guards also cover names that nothing has yet.
void narrow_by_seatbelt(const Plan& plan, Visibility& seen) {
  const std::string folded = lowercase(seen.path);
  const auto narrow = [&](Visibility::Kind kind, auto is_its_row) {
    if (seen.kind <= kind) return;
    seen.kind = kind;
    const auto row = std::ranges::find_if(plan.explanation.rows, is_its_row);
    seen.row = row == plan.explanation.rows.end() ? nullptr : &*row;
  };
  for (const std::string& guarded : plan.launch.seatbelt.future_guarded) {
    if (!is_within(folded, lowercase(guarded)) || !plan.launch.staged.empty()) continue;
    narrow(Visibility::Kind::ReadOnly,
           [](const Row& row) { return row.subject.ends_with("not in use"); });
  }
  for (const SeatbeltSpec::Pattern& pattern : plan.launch.seatbelt.patterns) {
    const auto is_around = [&](const std::string& folder) { return is_within(seen.path, folder); };
    if (!is_around(pattern.folder) || std::ranges::any_of(pattern.exceptions, is_around) ||
        !policy::matches_path(lowercase(pattern.glob) + "/**",
                              relative_to(folded, pattern.folder))) {
      continue;
    }
    narrow(pattern.hides ? Visibility::Kind::Denied : Visibility::Kind::ReadOnly,
           [&](const Row& row) {
             return row.rule.starts_with("deny") &&
                    row.subject.find(pattern.glob) != std::string::npos;
           });
  }
}

}  // namespace

Visibility visibility_without_links(const Plan& plan, const std::string& path) {
  const Mount* mount = deciding_mount(plan, path);
  Visibility seen{kind_under(plan, mount), path, mount};
  if (mount == nullptr) return seen;
  // The scan's rows come last, and its covers take the place of others.
  const auto row = std::find_if(
      plan.explanation.rows.rbegin(), plan.explanation.rows.rend(), [&](const Row& candidate) {
        return std::ranges::count(candidate.paths, candidate.rule == "mask" ? path : mount->path) >
               0;
      });
  if (row != plan.explanation.rows.rend()) seen.row = &*row;
  if (seen.row != nullptr && seen.row->rule == "mask") seen.kind = Visibility::Kind::Masked;
  narrow_by_seatbelt(plan, seen);
  return seen;
}

Visibility visibility_of(const Plan& plan, const std::string& path, const ResolvedPath& where) {
  for (const Link& link : where.links) {
    const Mount* own = mount_at(plan.launch.mounts, link.path);
    if (own != nullptr && own->kind == Mount::Kind::Link && own->path == link.path) continue;
    Visibility seen = visibility_without_links(plan, link.path);
    if (seen.shows_the_hosts()) continue;
    seen.path = normalise(path);
    return seen;
  }
  return visibility_without_links(plan, where.blocked ? normalise(path) : where.path);
}

std::string cite_row(const Row& row, const host::Locations& locations) {
  return fmt::format("{} {} ({})", row.rule, abbreviate(row.subject, locations.home),
                     row.origin.text());
}

}  // namespace corral::plan
