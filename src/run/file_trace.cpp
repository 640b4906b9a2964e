#include "run/file_trace.h"

#include <array>

#include "base/path.h"
#include "base/resolve.h"
#include "plan/visibility.h"

namespace corral::run {
namespace {

record::Event event_on(sandbox::FileAccess::Use use, const std::string& path) {
  constexpr std::array kWords = {"look", "read", "execute", "write", "write", "connect"};
  return {.kind = record::Event::Kind::File,
          .method = kWords.at(static_cast<std::size_t>(use)),
          .path = path};
}

record::Event denial_of(sandbox::FileAccess::Use use, const plan::Visibility& seen,
                        const plan::Plan& plan) {
  record::Event event = event_on(use, seen.path);
  event.allowed = false;
  if (seen.kind <= plan::Visibility::Kind::Private) {
    event.reason = "not granted";
    return event;
  }
  event.reason = seen.kind == plan::Visibility::Kind::Denied ? "denied" : "read-only";
  if (seen.row != nullptr) event.rule = plan::cite_row(*seen.row, plan.locations);
  return event;
}

bool is_permitted(const plan::Visibility& seen, sandbox::FileAccess::Use use, bool is_there) {
  if (seen.kind == plan::Visibility::Kind::Private) return is_there;
  if (use == sandbox::FileAccess::Use::Connect) {
    return seen.mount != nullptr && (seen.mount->kind == plan::Mount::Kind::Socket ||
                                     seen.kind == plan::Visibility::Kind::Writable);
  }
  // The folders on the way to a grant are there, and empty.
  if (seen.kind == plan::Visibility::Kind::Absent)
    return is_there && use < sandbox::FileAccess::Use::Write;
  return seen.kind >= (use < sandbox::FileAccess::Use::Write ? plan::Visibility::Kind::Masked
                                                             : plan::Visibility::Kind::Writable);
}

}  // namespace

std::optional<record::Event> file_event(const plan::Plan& plan, const sandbox::FileAccess& access) {
  using Use = sandbox::FileAccess::Use;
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
  const plan::Visibility seen = plan::visibility_of(plan, access.path, where);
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

}  // namespace corral::run
