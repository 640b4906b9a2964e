#include "sandbox/linux/launcher/engine_store.h"

#include <sys/file.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/children.h"
#include "base/files.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "base/report.h"
#include "base/resolve.h"
#include "plan/containers.h"
#include "sandbox/linux/namespaces.h"
#include "sandbox/stored_containers.h"

namespace corral::sandbox {
namespace {

// The user has rights over the subordinate ids' files only in a namespace that maps them.
void remove_store(int stores, const std::string& name, const host::SubordinateIds& ids) {
  Pipe mapped = make_pipe();
  const pid_t child = fork_into_namespaces();
  if (child == 0) {
    exit_with([&] {
      mapped.writer.reset();
      if (read_all(mapped.reader.get(), 1) == "y") remove_tree(stores, name);
      return 0;
    });
  }
  try {
    map_ids(child, {.uid = geteuid(), .gid = getegid()}, ids);
  } catch (const Error&) {
    kill(child, SIGKILL);
    wait_for_child(child);
    throw;
  }
  write_all(mapped.writer.get(), "y");
  mapped.writer.reset();
  if (wait_for_child(child) != 0) throw Error("the containers' files are only partly removed");
}

bool remove_idle_stores(const std::string& path, const host::SubordinateIds& ids, bool with_kept) {
  const Fd stores = open_no_links(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
  if (!stores) return false;
  wait_for_lock(stores.get(), LOCK_EX, path);
  bool has_removed = false;
  for (const FolderEntry& entry : entries_of(stores.get())) {
    const Fd store = open_no_links(stores.get(), entry.name, O_RDONLY | O_DIRECTORY);
    if ((!with_kept && entry.name == plan::kKeptStore) || flock(store.get(), LOCK_EX | LOCK_NB) < 0)
      continue;
    remove_store(stores.get(), entry.name, ids);
    has_removed = true;
  }
  return has_removed;
}

}  // namespace

EngineStore::EngineStore(const plan::EngineSpec& spec) : spec_(spec) {
  using Fate = plan::SudoSpec::Installs;
  const Fd stores = make_folders(spec.stores);
  wait_for_lock(stores.get(), LOCK_EX, spec.stores);
  std::string folder = join_path(spec.stores, plan::kKeptStore);
  if (spec.fate == Fate::Kept) lock_ = make_folders(folder);
  if (!lock_ || flock(lock_.get(), LOCK_EX | LOCK_NB) < 0) {
    if (spec.fate != Fate::Unseen && has_entry(folder + "/storage"))
      paths_.borrowed = folder + "/storage";
    if (lock_ || !paths_.borrowed.empty()) {
      report(std::string(lock_ ? "another run has this project's containers, so this one"
                               : "this run changes nothing of the project's, so it") +
             " starts with no container or volume, and those that it makes go with it");
    }
    folder = join_path(spec.stores, "scratch-XXXXXX");
    if (mkdtemp(folder.data()) == nullptr) throw_errno("create", folder);
    lock_ = make_folders(folder);
    check(flock(lock_.get(), LOCK_EX), "lock", folder);
  }
  paths_.own = folder + "/storage";
  if (mkdir(paths_.own.c_str(), 0711) < 0 && errno != EEXIST) throw_errno("create", paths_.own);
}

// It also removes those of runs that were killed.
EngineStore::~EngineStore() {
  flock(lock_.get(), LOCK_UN);
  try {
    remove_idle_stores(spec_.stores, spec_.ids, false);
  } catch (const Error& error) {
    report(std::string("this run's containers stay until the next: ") + error.what());
  }
}

bool remove_stored_containers(const std::string& project_state) {
  const std::string path = resolve(join_path(project_state, plan::kEngineStoresFolder)).path;
  if (!has_entry(path)) return false;
  const bool has_removed = remove_idle_stores(path, host::find_subordinate_ids(), true);
  rmdir(path.c_str());
  return has_removed;
}

}  // namespace corral::sandbox
