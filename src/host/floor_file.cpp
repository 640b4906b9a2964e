#include "host/floor_file.h"

#include <fmt/format.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>

#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "policy/document.h"

namespace corral::host {
namespace {

Error broken_floor(std::string_view problem, std::string action) {
  return Error(fmt::format("{}: {}, so nothing may run", policy::kFloorPath, problem),
               {{"as root", std::move(action)}});
}

Error unreadable_floor(int code) {
  if (code == EFBIG) return broken_floor("it is larger than 1 MiB", "shorten it");
  if (code == EISDIR || code == EINVAL || code == ENOENT)
    return broken_floor("it is not a regular file", "put the floor there, or remove it");
  return broken_floor(
      fmt::format("it cannot be read ({})", std::generic_category().message(code)),
      fmt::format("chmod a+rx {}; chmod a+r {}", policy::kFloorFolder, policy::kFloorPath));
}

// Under another name the floor would bind nobody, and nobody would notice.
void refuse_misnamed_floor() {
  const std::string folder(policy::kFloorFolder);
  for (const FolderEntry& entry : entries_of(AT_FDCWD, folder)) {
    const std::string name = lowercase(entry.name);
    if (!name.ends_with(".yaml") && !name.ends_with(".yml") && name != "policy.json") continue;
    const std::string path = join_path(folder, entry.name);
    throw broken_floor(fmt::format("it is missing, and {} would not be read", path),
                       fmt::format("mv {} {}", shell_quote(path), policy::kFloorPath));
  }
}

// In a user namespace that does not map root, as in a sandbox, root's files have another owner.
bool is_administrator(uid_t owner) {
  struct stat system {};
  return owner == 0 || (owner != geteuid() && stat("/etc", &system) == 0 && owner == system.st_uid);
}

// Whoever can write a folder on the way can replace the file, unless the folder is sticky.
void require_roots_alone(std::string path) {
  for (; path != "/"; path = std::string(parent_of(path))) {
    struct stat status {};
    if (lstat(path.c_str(), &status) < 0) throw unreadable_floor(errno);
    const std::string subject = path == policy::kFloorPath ? "it" : path;
    if (!is_administrator(status.st_uid)) {
      throw broken_floor(subject + " is not root's", "chown -h root " + shell_quote(path));
    }
    const bool is_sticky = S_ISDIR(status.st_mode) && (status.st_mode & S_ISVTX) != 0;
    if (!S_ISLNK(status.st_mode) && !is_sticky && (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
      throw broken_floor(subject + " can be written by others than root",
                         "chmod go-w " + shell_quote(path));
    }
  }
}

// $HOME is the user's to set, so the account's own home counts too.
std::vector<std::string> homes_of_user(const Locations& locations) {
  std::vector<std::string> homes = {locations.home};
  const passwd* account = getpwuid(geteuid());
  if (account == nullptr || account->pw_dir[0] != '/') return homes;
  ResolvedPath home = resolve(account->pw_dir);
  if (home.kind == FileKind::Folder && home.path != "/") homes.push_back(std::move(home.path));
  return homes;
}

}  // namespace

std::shared_ptr<const policy::Floor> find_floor(const Locations& locations) {
  const std::string path(policy::kFloorPath);
  if (!has_entry(path)) {
    if (errno != ENOENT) throw unreadable_floor(errno == ENOTDIR ? EINVAL : errno);
    const std::string folder(policy::kFloorFolder);
    if (!has_entry(folder)) return nullptr;
    if (resolve(folder).kind != FileKind::Folder) throw unreadable_floor(ENOENT);
    refuse_misnamed_floor();
    return nullptr;
  }
  const ResolvedPath where = resolve(path);
  for (const Link& link : where.links) require_roots_alone(link.path);
  require_roots_alone(where.path);
  std::optional<std::string> text = read_file(path, policy::kMaxPolicyBytes);
  if (!text) throw unreadable_floor(errno);
  return std::make_shared<const policy::Floor>(policy::read_floor(
      std::move(*text), {locations.home, locations.project, locations.current, locations.config},
      homes_of_user(locations)));
}

}  // namespace corral::host
