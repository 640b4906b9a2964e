#include "cli/named_path.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "host/find_locations.h"
#include "host/writable_history.h"

namespace corral::cli {

ResolvedPath resolve_named_path(const std::string& name, std::string_view flag) {
  const host::Locations locations = host::find_locations();
  ResolvedPath where = resolve(name.starts_with('/') ? name : join_path(locations.current, name));
  const std::vector<std::string> history = host::read_writable_history(locations.state);
  for (const Link& link : where.links) {
    if (!is_within(link.path, locations.project) && !host::was_writable(history, link.path))
      continue;
    throw Error(fmt::format("{}{}{} is a link that a sandbox could have made", flag,
                            flag.empty() ? "" : ": ", link.path),
                {{"if you mean where it leads, name that", shell_quote(where.path)}});
  }
  return where;
}

}  // namespace corral::cli
