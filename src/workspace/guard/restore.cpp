#include "workspace/guard/restore.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <functional>
#include <limits>
#include <map>
#include <set>
#include <tuple>

#include "base/error.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "git/config.h"
#include "workspace/file_system.h"
#include "workspace/git/text_merge.h"

namespace corral::workspace {
namespace {

void make_missing_folders(const std::string& path) {
  const FilePlace place(path);
  if (place.open_error == ENOENT) {
    make_missing_folders(std::string(parent_of(path)));
    return make_missing_folders(path);
  }
  if (place.status() || errno != ENOENT) return;
  struct stat around {};
  check(fstat(place.folder.get(), &around), "create", path);
  check(mkdirat(place.folder.get(), place.name.c_str(), 0777), "create", path);
  if (geteuid() != 0) return;
  std::ignore = fchownat(place.folder.get(), place.name.c_str(), around.st_uid, around.st_gid,
                         AT_SYMLINK_NOFOLLOW);
}

void move_back(const HeldFile& file, const FilePlace& place) {
  const FilePlace from = place_of_stored(file);
  if (renameat(from.folder.get(), from.name.c_str(), place.folder.get(), place.name.c_str()) == 0) {
    return;
  }
  const auto body = errno == EXDEV ? from.read(kMaxHeldBytes) : std::nullopt;
  if (!body) throw_errno("restore", file.path);
  place.write(*body);
}

struct Restoring {
  const host::Locations& locations;
  bool are_named;
};

std::optional<FileBody> merge_held(const HeldFile& file, const FileBody& hosts,
                                   const host::Locations& locations) {
  const std::optional<FileBody> held = read_held(file);
  if (!file.left || file.is_removal || !held || !S_ISREG(held->mode) || !S_ISREG(hosts.mode))
    return std::nullopt;
  ScratchGit git(locations, "");
  std::optional<std::string> text = merge_texts(git, *file.left, hosts.bytes, held->bytes);
  // The user may have closed it to others since.
  const auto mode = static_cast<mode_t>(hosts.mode | (held->mode & S_IXUSR));
  return text ? std::optional(FileBody{std::move(*text), mode}) : std::nullopt;
}

// What restoring it will leave there. Throws if something else is in its place.
std::optional<FileBody> body_once_restored(const HeldFile& file, const Restoring& how,
                                           bool& replaces) {
  const FilePlace place(file.path);
  const std::string quoted = shell_quote(file.path);
  std::optional<FileBody> there = read_hosts_version(file);
  const bool is_free = !there && (!place.status() || is_guards_link(file, place.read(PATH_MAX)));
  if (!place.status() && !how.are_named && !file.is_removal && !file.left.value_or("").empty()) {
    throw Error(file.path + " has been moved or removed since its change was held",
                {{"to make it again", "corral apply " + quoted},
                 {"the change is in", shell_quote(file.stored)}});
  }
  replaces = is_free || (there && there->bytes == file.left);
  if (replaces) return place_of_stored(file).read(git::kMaxGitFileBytes);
  if (there && S_ISREG(there->mode) && !file.settings.empty()) {
    there->bytes += "\n" + file.settings;
    return there;
  }
  std::optional<FileBody> both = there ? merge_held(file, *there, how.locations) : std::nullopt;
  if (both && how.are_named) return both;
  throw Error(file.path + " has changed since it was held, so it is not replaced",
              {{"compare them", "diff " + quoted + " " + shell_quote(file.stored)},
               both ? Fix{"to merge them", "corral apply " + quoted}
                    : Fix{"or", "move it away, and try again"}});
}

// Gives the word for what it did.
const char* restore_one(const HeldFile& file, const Restoring& how) {
  bool replaces = false;
  const std::optional<FileBody> body = body_once_restored(file, how, replaces);
  if (!file.is_removal) make_missing_folders(std::string(parent_of(file.path)));
  const FilePlace place(file.path);
  if (file.is_removal) {
    if (place.status())
      check(unlinkat(place.folder.get(), place.name.c_str(), 0), "remove", file.path);
  } else if (!place.folder) {
    throw SystemError("restore " + file.path, place.open_error);
  } else {
    replaces ? move_back(file, place) : place.write(*body);
  }
  discard_held(file);
  if (file.is_removal) return "removed ";
  return replaces || !file.settings.empty() ? "restored " : "merged the held change into ";
}

// Before the files are back, or a run that is still live would hold them again on sight.
void note_as_kept(const std::vector<HeldFile>& files, const Restoring& how) {
  constexpr FileMoment kNever = std::numeric_limits<FileMoment>::max();
  KnownFiles known(files.front().project_state, kNever);
  for (const HeldFile& file : files) {
    try {
      bool replaces = false;
      const KnownFile* earlier = known.at(file.path);
      known.remember(file.path,
                     {.role = earlier != nullptr ? earlier->role : std::string(name_of(file.path)),
                      .stamp = {.changed = current_moment()},
                      .body = body_once_restored(file, how, replaces),
                      .is_git_config = !file.settings.empty(),
                      .was_kept = true});
    } catch (const Error&) {
      continue;  // restoring it says why
    }
  }
  known.save(kNever);
}

}  // namespace

std::size_t restore_held(std::vector<HeldFile> files, const host::Locations& locations,
                         bool are_named) {
  const Restoring how{locations, are_named};
  // Two runs may have held versions of one file by turns.
  std::map<std::string, std::pair<FileMoment, std::string>> order;
  for (const HeldFile& file : files) {
    struct stat status {};
    order[file.note] = {stat(file.note.c_str(), &status) == 0 ? modified_time(status) : 0,
                        file.note};
  }
  std::ranges::sort(files, std::greater(), [&](const HeldFile& it) { return order.at(it.note); });
  std::set<std::string> paths;
  std::vector<HeldFile> last;
  std::vector<HeldFile> earlier_configs;  // each version of a config holds other settings
  std::map<std::string, std::size_t> older;
  for (HeldFile& file : files) {
    if (paths.insert(file.path).second) {
      last.push_back(std::move(file));
    } else if (!file.settings.empty()) {
      earlier_configs.push_back(std::move(file));
    } else {
      ++older[file.path];
    }
  }
  std::ranges::sort(last, {}, &HeldFile::path);
  std::size_t failures = 0;
  const auto restore = [&](const std::vector<HeldFile>& batch, bool says_so) {
    if (!batch.empty()) note_as_kept(batch, how);
    for (const HeldFile& file : batch) {
      try {
        const char* done = restore_one(file, how);
        if (says_so) report(done + file.path);
      } catch (const Error& error) {
        report(error);
        ++failures;
      }
    }
  };
  restore(last, true);
  for (const HeldFile& file : earlier_configs) restore({file}, false);
  for (const auto& [path, count] : older) {
    report(Error(fmt::format("still held: {} of {}", count_of(count, "older version"), path),
                 {{"to compare", "corral diff " + shell_quote(path)},
                  {"to merge in the latest of them", "corral apply " + shell_quote(path)},
                  {"if it has nothing that you need", "corral discard " + shell_quote(path)}}));
  }
  return failures;
}

}  // namespace corral::workspace
