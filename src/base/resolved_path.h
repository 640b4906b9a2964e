#pragma once

#include <string>
#include <vector>

namespace corral {

enum class FileKind { Missing, Folder, File, Socket, Device, Link };

struct Link {
  std::string path;    // of the link itself, with no link before it
  std::string target;  // as stored
};

// Where a path leads on the host.
struct ResolvedPath {
  std::string path;  // free of links; what does not exist is kept as written
  FileKind kind = FileKind::Missing;
  std::vector<Link> links;  // passed on the way
  // The way ends at `path`, a folder that cannot be searched. A sandbox may have closed it, to
  // hide a file from one launch and open it afterwards.
  bool blocked = false;
};

}  // namespace corral
