#include "run/hints/temporary_strays.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "base/text.h"
#include "record/store.h"
#include "run/hints/stray_writes.h"
#include "workspace/entry.h"

namespace corral::run {
namespace {

constexpr std::size_t kMostRunsKept = 5;
constexpr std::size_t kMostNamed = 5;
constexpr std::uint64_t kMostBytes = 256 << 20;
constexpr std::uint64_t kLeastBytesOfEntry = 4096;
constexpr std::ptrdiff_t kDeepest = 64;

// As mktemp and most tools name their own.
bool looks_temporary(std::string_view name, const plan::Identity& user) {
  return name.starts_with('.') || name.starts_with("tmp") || name.ends_with("-cache") ||
         name.ends_with("-" + user.name) || name.ends_with("_" + user.name) ||
         name.ends_with("-" + std::to_string(user.uid));
}

void copy_tree(int top, const std::string& path, int folder, std::uint64_t& room) {
  const workspace::TreeEntry entry = workspace::entry_at(top, path);
  if (!entry.has_content() && !entry.is_folder()) return;
  const std::uint64_t cost = std::max(entry.size, kLeastBytesOfEntry);
  if (cost > room || std::ranges::count(path, '/') > kDeepest)
    throw Error("it is too large to keep");
  room -= cost;
  const std::string name = workspace::last_name(path);
  workspace::copy_entry(top, path, entry, folder, name);
  if (!entry.is_folder()) return;
  const Fd copy = workspace::open_tree_folder(folder, name);
  for (const std::string& inner :
       workspace::names_in(workspace::open_tree_folder(top, path).get(), path)) {
    copy_tree(top, join_path(path, inner), copy.get(), room);
  }
}

// The names are times of one length, so they sort by age.
Fd make_room_for_run(const std::string& path) {
  const Fd runs = make_folders(std::string(parent_of(path)));
  const std::vector<std::string> names = workspace::names_in(runs.get(), path);
  for (std::size_t at = 0; at + kMostRunsKept <= names.size(); ++at) {
    remove_tree(runs.get(), names[at]);
  }
  return make_folders(path);
}

}  // namespace

std::optional<Error> keep_temporary_strays(const plan::Plan& plan, const sandbox::Activity& sandbox,
                                           workspace::FileMoment start) {
  const std::string around(parent_of(plan.locations.project));
  const plan::Mount* mount = plan::mount_at(plan.launch.mounts, around);
  if (mount == nullptr || mount->kind != plan::Mount::Kind::Temporary || mount->path != around ||
      around == plan.locations.home) {
    return std::nullopt;
  }
  const Fd inside = sandbox.open_folder(around);
  std::vector<FolderEntry> strays = read_folder(inside).value_or(std::vector<FolderEntry>());
  std::erase_if(strays, [&](const FolderEntry& entry) {
    const std::string path = join_path(around, entry.name);
    return looks_temporary(entry.name, plan.launch.identity) ||
           workspace::entry_in(inside.get(), entry.name).kind ==
               workspace::TreeEntry::Kind::Special ||
           std::ranges::any_of(plan.launch.mounts, [&](const plan::Mount& other) {
             return is_within(other.path, path);
           });
  });
  if (strays.empty()) return std::nullopt;
  std::ranges::sort(strays, {}, &FolderEntry::name);

  const std::string kept =
      fmt::format("{}/{}/{}", plan.locations.project_state, record::kBesideFolder, start);
  std::vector<std::string> names;
  std::vector<Fix> fixes;
  std::uint64_t room = kMostBytes;
  Fd folder;
  for (const FolderEntry& stray : strays) {
    const std::string shown = shell_quote(join_path(around, stray.name));
    std::optional<Fix> loss;
    try {
      if (!folder) folder = make_room_for_run(kept);
      copy_tree(inside.get(), stray.name, folder.get(), room);
    } catch (const Error& error) {
      loss = {fmt::format("{} is lost, as {}; next time", shown, error.what()), "--rw " + around};
    }
    if (names.size() == kMostNamed) continue;
    names.push_back(shown);
    const std::vector<Fix> ways =
        loss ? std::vector{*loss}
             : ways_to_fetch(join_path(kept, stray.name), join_path(around, stray.name));
    fixes.insert(fixes.end(), ways.begin(), ways.end());
  }
  if (strays.size() > names.size()) {
    fixes.push_back({fmt::format("{} more in", strays.size() - names.size()), kept});
  }
  return Error(fmt::format("written in the sandbox's own {}, and not on the host: {}", around,
                           join(names, ", ")),
               std::move(fixes));
}

}  // namespace corral::run
