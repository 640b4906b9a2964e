#pragma once

// What a plan makes of one path of the host. `explain`, `learn` and `trace` all ask here.

#include <string>

#include "plan/plan.h"

namespace corral::plan {

struct Visibility {
  enum class Kind {
    Absent,
    Private,  // the sandbox has something of its own there, and not the host's
    Denied,
    Masked,  // the host's file, without its credentials
    ReadOnly,
    Writable,
  };

  Kind kind = Kind::Absent;
  std::string path;  // where the way ends: the path with its links followed, if they can be
  const Mount* mount = nullptr;
  const Row* row = nullptr;  // the rule that decides, if one does

  [[nodiscard]] bool shows_the_hosts() const { return kind >= Kind::ReadOnly; }
};

// `where` is what resolve() makes of `path` on the host.
Visibility visibility_of(const Plan& plan, const std::string& path, const ResolvedPath& where);

// The same for a path that holds no link.
Visibility visibility_without_links(const Plan& plan, const std::string& path);

// "deny ~/.ssh (corral.yaml:3)"
std::string cite_row(const Row& row, const host::Locations& locations);

}  // namespace corral::plan
