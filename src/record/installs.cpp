#include "record/installs.h"

#include <sys/file.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "plan/sudo.h"

namespace corral::record {

bool remove_installs(const std::string& project_state) {
  const Fd project(open(project_state.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (faccessat(project.get(), plan::kInstallsFolder, F_OK, 0) < 0) return false;
  if (flock(project.get(), LOCK_EX | LOCK_NB) < 0) {
    throw Error("a run is live, so the installs stay in " + project_state);
  }
  remove_tree(project.get(), plan::kInstallsFolder);
  return true;
}

void remove_shared_system(const host::Locations& locations) {
  const std::string path = join_path(locations.state, plan::kSharedSystemFolder);
  const Fd shared(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!shared) return;
  check(flock(shared.get(), LOCK_EX), "lock", path);
  remove_unlocked_folders(shared.get());
}

void remove_unlocked_folders(int shared) {
  for (const FolderEntry& entry : entries_of(shared)) {
    const Fd folder = open_no_links(shared, entry.name, O_RDONLY | O_DIRECTORY);
    if (flock(folder.get(), LOCK_EX | LOCK_NB) == 0) remove_tree(shared, entry.name);
  }
}

}  // namespace corral::record
