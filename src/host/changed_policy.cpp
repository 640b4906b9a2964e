#include "host/changed_policy.h"

#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "host/find_locations.h"

namespace corral::host {
namespace {

constexpr std::size_t kMaxEarlierPolicyBytes = 16 << 20;

// It holds a file of the policy's name, and outlasts `corral clean`.
std::string folder_of_earlier_policy(const Locations& locations, const std::string& project) {
  return join_path(locations.state, "changed-policy.v1/" + state_name(project));
}

}  // namespace

void note_changed_policy(const Locations& locations, const std::string& path,
                         const std::string& earlier) {
  const std::string note =
      join_path(folder_of_earlier_policy(locations, std::string(parent_of(path))), name_of(path));
  if (!has_entry(note)) store_file(note, earlier);
}

void refuse_changed_policy(const Locations& locations) {
  const std::string folder = folder_of_earlier_policy(locations, locations.project);
  for (const FolderEntry& entry : entries_of(AT_FDCWD, folder)) {
    const std::string note = join_path(folder, entry.name);
    const std::string path = join_path(locations.project, entry.name);
    if (read_file(path, kMaxEarlierPolicyBytes) == read_file(note, kMaxEarlierPolicyBytes)) {
      unlink(note.c_str());
      continue;
    }
    throw Error(path + " was changed or removed while a sandbox could write it",
                {{"to see how", "diff -N " + shell_quote(note) + " " + shell_quote(path)},
                 {"to accept that", "corral trust"},
                 {"to go back", "cp " + shell_quote(note) + " " + shell_quote(path)}});
  }
}

bool accept_changed_policy(const Locations& locations) {
  const std::string folder = folder_of_earlier_policy(locations, locations.project);
  const std::vector<FolderEntry> entries = entries_of(AT_FDCWD, folder);
  for (const FolderEntry& entry : entries) unlink(join_path(folder, entry.name).c_str());
  rmdir(folder.c_str());
  return !entries.empty();
}

}  // namespace corral::host
