#include "host/find_runsc.h"

#include <unistd.h>

#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"

namespace corral::host {

void find_runsc(std::string_view search_path, HostFacts& host) {
  for (const std::string_view folder : split(search_path, ':')) {
    if (!folder.starts_with('/')) continue;
    ResolvedPath found = resolve(join_path(normalise(folder), "runsc"));
    if (found.kind != FileKind::File || access(found.path.c_str(), X_OK) < 0) continue;
    host.runsc = std::move(found);
    const std::string helper = gvisor_helper(host.locations);
    for (const std::string& path : {host.runsc.path, helper, helper + ".so"}) {
      host.known.push_back({KnownPath::Role::Toolchain, {path, FileKind::File}});
    }
    return;
  }
}

std::string gvisor_helper(const Locations& locations) {
  return join_path(parent_of(locations.gateway), "corral-gvisor");
}

}  // namespace corral::host
