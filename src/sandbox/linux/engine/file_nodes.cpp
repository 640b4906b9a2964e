#include "sandbox/linux/engine/file_nodes.h"

#include <sys/inotify.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstring>

#include "base/error.h"
#include "base/files.h"
#include "base/open_files.h"
#include "base/path.h"
#include "host/engine_facts.h"

namespace corral::sandbox {
namespace {

// Each use of a name asks again, and brings new attributes. This only saves asking for a folder's
// twice.
constexpr std::uint64_t kSecondsOfFolderAttributes = 1;

struct statx status_at(int folder, const std::string& name) {
  struct statx file {};
  check(statx(folder, name.c_str(), AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW,
              STATX_BASIC_STATS | STATX_BTIME, &file),
        "look at", name);
  return file;
}

// The user's files have the user's id, as under Docker, and all others are root's.
std::uint32_t id_in_engine(std::uint32_t id, std::uint32_t own) {
  return id == own && id < host::SubordinateIds::kCount ? id : 0;
}

}  // namespace

FileNodes::FileNodes() : changes_(inotify_init1(IN_NONBLOCK)) {
  if (!changes_ && errno == EMFILE)
    throw Error("cannot watch files for containers: raise fs.inotify.max_user_instances");
  check(changes_.get(), "watch files for containers");
  nodes_[FUSE_ROOT_ID].is_folder = true;
}

// With the time of birth, as a number is soon used again.
FileNodes::Identity FileNodes::identity_in(const struct statx& file) {
  return {file.stx_dev_major, file.stx_dev_minor, file.stx_ino, file.stx_btime.tv_sec,
          file.stx_btime.tv_nsec};
}

const FileNodes::Node& FileNodes::at(Id node) const {
  const auto found = nodes_.find(node);
  if (found == nodes_.end()) throw SystemError("find a file", ENOENT);
  return found->second;
}

std::string FileNodes::path_of(Id node) const {
  std::string path;
  for (; node != FUSE_ROOT_ID; node = at(node).name.first) {
    path.insert(0, "/" + at(node).name.second);
    if (path.size() > PATH_MAX) throw SystemError("find a file", ENAMETOOLONG);
  }
  return path.empty() ? "/" : path;
}

FileNodes::Place FileNodes::place_of(const Name& name) const {
  const std::string folder = path_of(name.first);
  // The engine has its own. Through /proc it could rewrite this process.
  if (folder == "/proc" || folder == "/dev" || folder == "/sys")
    throw SystemError("find a file", ENOENT);
  Fd opened = open_no_links(AT_FDCWD, folder, O_PATH | O_DIRECTORY);
  check(opened.get(), "open", folder);
  return {std::move(opened), name.second};
}

FileNodes::Place FileNodes::place_of(Id node) const {
  return place_of(node == FUSE_ROOT_ID ? Name{node, "."} : at(node).name);
}

struct statx FileNodes::status_of(Id node) const {
  if (const int file = any_open(node); file >= 0) return status_at(file, "");
  const Place place = place_of(node);
  return status_at(place.folder.get(), place.name);
}

fuse_attr FileNodes::shown(const struct statx& file) const {
  static const Owner own{getuid(), getgid()};
  const auto given = owners_.find(identity_in(file));
  const Owner owner = given != owners_.end() ? given->second
                                             : Owner{id_in_engine(file.stx_uid, own.user),
                                                     id_in_engine(file.stx_gid, own.group)};
  const auto seconds = [](const statx_timestamp& time) {
    return static_cast<std::uint64_t>(time.tv_sec);
  };
  // All file systems look like one, so their numbers are kept apart.
  return {
      .ino = file.stx_ino ^ (std::uint64_t{file.stx_dev_minor ^ (file.stx_dev_major << 8)} << 44),
      .size = file.stx_size,
      .blocks = file.stx_blocks,
      .atime = seconds(file.stx_atime),
      .mtime = seconds(file.stx_mtime),
      .ctime = seconds(file.stx_ctime),
      .atimensec = file.stx_atime.tv_nsec,
      .mtimensec = file.stx_mtime.tv_nsec,
      .ctimensec = file.stx_ctime.tv_nsec,
      .mode = file.stx_mode,
      .nlink = file.stx_nlink,
      .uid = owner.user,
      .gid = owner.group,
      .blksize = file.stx_blksize};
}

fuse_attr_out FileNodes::attributes(Id node) const {
  return {.attr_valid = at(node).is_folder ? kSecondsOfFolderAttributes : 0,
          .attr = shown(status_of(node))};
}

void FileNodes::set_owner(Id node, Owner owner) {
  const Identity identity = identity_in(status_of(node));
  if (owners_.size() >= kMostOwners && !owners_.contains(identity))
    throw SystemError("note an owner", ENOSPC);
  owners_[identity] = owner;
}

fuse_entry_out FileNodes::look_up(const Name& name, const Owner* maker) {
  const Place place = place_of(name);
  const struct statx file = status_at(place.folder.get(), place.name);
  const Identity identity = identity_in(file);
  const bool is_folder = S_ISDIR(file.stx_mode);
  if (maker != nullptr && owners_.size() < kMostOwners) owners_[identity] = *maker;
  // A folder stays the same node, or the kernel would drop the mounts in it.
  const auto known = named_.find(name);
  if (known != named_.end() && !(is_folder && at(known->second).is_folder) &&
      at(known->second).identity != identity) {
    named_.erase(known);  // the node keeps its name, so that a mount of it leads to the new file
  }
  const auto [entry, is_new] = named_.try_emplace(name, next_);
  if (is_new) ++next_;
  Node& node = nodes_[entry->second];
  node.name = name;
  node.is_folder = is_folder;
  ++node.uses;
  if (std::exchange(node.identity, identity) != identity && is_folder) watch(entry->second, place);
  return {.nodeid = entry->second,
          .attr_valid = is_folder ? kSecondsOfFolderAttributes : 0,
          .attr = shown(file)};
}

void FileNodes::forget(Id node, std::uint64_t uses) {
  const auto found = nodes_.find(node);
  if (found == nodes_.end() || node == FUSE_ROOT_ID || (found->second.uses -= uses) > 0) return;
  const auto named = named_.find(found->second.name);
  if (named != named_.end() && named->second == node) named_.erase(named);
  const auto watched = watches_.find(found->second.watch);
  if (watched != watches_.end() && watched->second == node) {
    inotify_rm_watch(changes_.get(), watched->first);
    watches_.erase(watched);
  }
  nodes_.erase(found);
}

void FileNodes::note_removal(const Name& name) {
  if (const auto known = named_.extract(name)) nodes_.at(known.mapped()).name = {};
}

void FileNodes::note_rename(const Name& from, const Name& to, bool is_exchange) {
  if (!is_exchange) note_removal(to);
  std::array moved{named_.extract(from), named_.extract(to)};
  for (const Name* name = &to; auto& entry : moved) {
    if (entry) {
      entry.key() = nodes_.at(entry.mapped()).name = *name;
      named_.insert(std::move(entry));
    }
    name = &from;
  }
}

int FileNodes::keep_open(Id node, Fd file) {
  const int number = check(file.get(), "open a file");
  nodes_.at(node).open[number] = std::move(file);
  return number;
}

void FileNodes::close(Id node, int file) {
  if (const auto found = nodes_.find(node); found != nodes_.end()) found->second.open.erase(file);
}

int FileNodes::any_open(Id node) const {
  return at(node).open.empty() ? -1 : at(node).open.begin()->first;
}

void FileNodes::watch(Id node, const Place& place) {
  const Fd folder = open_no_links(place.folder.get(), place.name, O_PATH);
  const std::string path = path_of(node);
  struct statvfs system {};
  if (watches_.size() >= kMostWatches || is_within(path, "/proc") ||
      fstatvfs(folder.get(), &system) < 0 || (system.f_flag & ST_RDONLY) != 0) {
    return;
  }
  const int number = inotify_add_watch(changes_.get(), path_of_descriptor(folder.get()).c_str(),
                                       IN_MODIFY | IN_CREATE | IN_DELETE | IN_MOVE);
  if (number >= 0) watches_[nodes_.at(node).watch = number] = node;
}

std::set<std::string> FileNodes::take_changes(bool is_readable) {
  const std::set<Name> own = std::exchange(own_changes_, {});
  std::set<std::string> paths;
  if (!is_readable) return paths;
  alignas(inotify_event) std::array<char, 16384> buffer{};
  const ssize_t count = read(changes_.get(), buffer.data(), buffer.size());
  inotify_event event{};
  for (ssize_t at = 0; at < count; at += static_cast<ssize_t>(sizeof event + event.len)) {
    std::memcpy(&event, &buffer[at], sizeof event);
    const auto watched = watches_.find(event.wd);
    if (watched == watches_.end()) continue;
    const Name name{watched->second, event.len > 0 ? &buffer[at + sizeof event] : ""};
    if ((event.mask & IN_IGNORED) != 0) watches_.erase(watched);
    if (name.second.empty() || own.contains(name)) continue;
    try {
      const std::string folder = path_of(name.first);
      if ((event.mask & IN_MODIFY) == 0) paths.insert(folder);
      paths.insert(join_path(folder, name.second));
    } catch (const SystemError&) {
      continue;  // the folder has lost its name
    }
  }
  return paths;
}

}  // namespace corral::sandbox
