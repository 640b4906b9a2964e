#include "workspace/clone/clone.h"

#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/json.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "base/resolve.h"
#include "base/text.h"
#include "host/find_locations.h"

namespace corral::workspace {
namespace {

constexpr int kMaxClonesOfRepository = 1000;
constexpr std::size_t kMaxCloneNoteBytes = 1 << 20;

// Beside the state folder, which no sandbox may see.
std::string clones_folder(const host::Locations& locations) {
  return join_path(resolve(std::string(parent_of(locations.state))).path, "corral-clones");
}

// A grant of the folders above could have let a sandbox put a link on the way.
Fd open_clone_folder(const std::string& path) {
  return open_no_links(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
}

std::vector<std::string> clone_names_in(const std::string& folder) {
  const Fd opened = open_clone_folder(folder);
  if (!opened && errno == ENOENT) return {};
  const auto entries = opened ? list_folder(opened.get()) : std::nullopt;
  if (!entries) throw_errno("list", folder);
  std::vector<std::string> names(entries->size());
  std::ranges::transform(*entries, names.begin(), &FolderEntry::name);
  std::ranges::sort(names);
  return names;
}

std::string slot_prefix(const policy::RepositoryName& repository) {
  const std::string unique = host::state_name(lowercase(repository.url()));
  return fmt::format("{}-{}-", name_of(repository.path).substr(0, 64),
                     unique.substr(unique.size() - 12));
}

}  // namespace

Clone::Clone(const host::Locations& locations, const std::string& slot, Fd lock)
    : locations_(locations),
      slot_folder_(join_path(clones_folder(locations), slot)),
      lock_(std::move(lock)) {
  const Json note =
      Json::parse(read_all(lock_.get(), kMaxCloneNoteBytes).value_or("")).value_or(Json());
  note_ = {note["branches"].text().value_or(""), note["started_from"].text().value_or(""),
           note["is_cloning"].is_true()};
  // Anything but one clone is kept whole, for the user to look at.
  const std::vector<std::string> names = clone_names_in(slot_folder_);
  path_ = names.size() == 1 ? join_path(slot_folder_, names.front()) : slot_folder_;
}

Clone::~Clone() {
  if (!lock_) return;
  rmdir(path_.c_str());
  rmdir(slot_folder_.c_str());
}

std::optional<Clone> Clone::lock(const host::Locations& locations, const std::string& slot) {
  const Fd notes = make_folders(join_path(locations.state, "clones.v1"));
  Fd note(check(openat(notes.get(), slot.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600),
                "open the note of the clone", slot));
  if (flock(note.get(), LOCK_EX | LOCK_NB) < 0) return std::nullopt;
  return Clone(locations, slot, std::move(note));
}

Clone Clone::claim(const host::Locations& locations, const policy::RepositoryName& repository,
                   const std::vector<std::string>& branches) {
  const std::string prefix = slot_prefix(repository);
  const std::string wanted = join(branches, " ");
  for (const std::string& slot : clone_names_in(clones_folder(locations))) {
    std::optional<Clone> kept = slot.starts_with(prefix) ? lock(locations, slot) : std::nullopt;
    if (kept && kept->may_hold_work() && kept->note_.branches == wanted) return std::move(*kept);
  }
  for (int number = 1; number <= kMaxClonesOfRepository; ++number) {
    std::optional<Clone> clone = lock(locations, prefix + std::to_string(number));
    if (!clone || clone->may_hold_work()) continue;
    clone->remove();
    clone->path_ = join_path(clone->slot_folder_, name_of(repository.path));
    clone->note_ = {wanted, locations.project};
    make_folders(clone->path_);
    return std::move(*clone);
  }
  throw Error(fmt::format("{} has 1,000 clones", repository.text()),
              {{"remove those that you do not need", "corral clean --all"}});
}

std::vector<Clone> Clone::claim_idle(const host::Locations& locations) {
  std::vector<Clone> clones;
  for (const std::string& slot : clone_names_in(clones_folder(locations))) {
    std::optional<Clone> clone = lock(locations, slot);
    if (clone && !clone->is_in_use()) clones.push_back(std::move(*clone));
  }
  return clones;
}

bool Clone::may_hold_work() const {
  if (note_.is_cloning) return false;
  try {
    return !clone_names_in(path_).empty();
  } catch (const Error&) {
    return true;  // the command may have closed the folder
  }
}

// Every run holds a shared lock on its project's state.
bool Clone::is_in_use() const {
  const std::string state = host::with_project(locations_, path_).project_state;
  const Fd folder(open(state.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return folder && flock(folder.get(), LOCK_EX | LOCK_NB) < 0;
}

void Clone::begin_cloning() {
  note_.is_cloning = true;
  write_note();
}

void Clone::begin_work() {
  note_.is_cloning = false;
  write_note();
}

void Clone::remove() {
  const Fd folder = open_clone_folder(std::string(parent_of(slot_folder_)));
  if (folder) remove_tree(folder.get(), std::string(name_of(slot_folder_)));
  note_ = {};
  write_note();
}

// In place, as the lock is on this file. A torn note reads as that of a clone with work in it.
void Clone::write_note() {
  const std::string text = Json::object({{"version", 1},
                                         {"branches", note_.branches},
                                         {"started_from", note_.started_from},
                                         {"is_cloning", note_.is_cloning}})
                               .compact();
  const int file = lock_.get();
  if (ftruncate(file, 0) < 0 || lseek(file, 0, SEEK_SET) < 0 || !write_all(file, text) ||
      fsync(file) < 0) {
    throw_errno("write the note of", path_);
  }
}

}  // namespace corral::workspace
