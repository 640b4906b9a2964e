#include "run/file_trace.h"

#include <array>

#include "base/path.h"
#include "base/resolve.h"
#include "plan/visibility.h"

namespace corral {
namespace {

Event event_on(FileAccess::Use use, const std::string& path) {
  constexpr std::array kWords = {"look", "read", "execute", "write", "write", "connect"};
  return {
      .kind = Event::Kind::File, .method = kWords.at(static_cast<std::size_t>(use)), .path = path};
}

Event denial_of(FileAccess::Use use, const Visibility& seen, const Plan& plan) {
  Event event = event_on(use, seen.path);
  event.allowed = false;
  if (seen.kind <= Visibility::Kind::Private) {
    event.reason = "not granted";
    return event;
  }
  event.reason = seen.kind == Visibility::Kind::Denied ? "denied" : "read-only";
  if (seen.row != nullptr) event.rule = cite_row(*seen.row, plan.places);
  return event;
}

bool is_permitted(const Visibility& seen, FileAccess::Use use, bool is_there) {
  if (seen.kind == Visibility::Kind::Private) return is_there;
  if (use == FileAccess::Use::Connect) {
    return seen.mount != nullptr &&
           (seen.mount->kind == Mount::Kind::Socket || seen.kind == Visibility::Kind::Writable);
  }
  // The folders on the way to a grant are there, and empty.
  if (seen.kind == Visibility::Kind::Absent) return is_there && use < FileAccess::Use::Write;
  return seen.kind >=
         (use < FileAccess::Use::Write ? Visibility::Kind::Masked : Visibility::Kind::Writable);
}

}  // namespace

std::optional<Event> file_event(const Plan& plan, const FileAccess& access) {
  using Use = FileAccess::Use;
  const bool only_asks = access.use == Use::Look || access.use == Use::MakeFolder;
  const std::string path = normalise(access.path);
  if ((only_asks && access.exists) || is_within(path, "/proc") || is_within(path, "/dev/.corral")) {
    return std::nullopt;
  }
  const ResolvedPath where = resolve(access.path);
  if (is_within(where.path, "/proc") ||
      (!where.links.empty() && access.path.starts_with("/dev/"))) {
    return std::nullopt;  // these links lead to corral's own descriptors
  }
  const Visibility seen = visibility_of(plan, access.path, where);
  const bool creates = access.use == Use::Write || access.use == Use::MakeFolder;
  const bool is_there = access.exists || (creates && access.folder_exists);
  if (is_permitted(seen, access.use, is_there)) {
    return is_there ? std::optional(event_on(access.use, seen.path)) : std::nullopt;
  }
  if (where.kind != FileKind::Missing && !where.blocked) {
    // `mkdir -p` tries each folder on the way.
    return denial_of(access.use == Use::MakeFolder ? Use::Look : access.use, seen, plan);
  }
  if (creates && resolve(std::string(parent_of(where.path))).kind == FileKind::Folder) {
    return denial_of(access.use, seen, plan);
  }
  return std::nullopt;
}

}  // namespace corral
