#include "sandbox/linux/engine/file_requests.h"

#include <dirent.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>

#include "base/error.h"
#include "base/files.h"
#include "sandbox/linux/redirect/netlink.h"

namespace corral::sandbox {
namespace {

constexpr std::uint32_t kFuseMinorVersion = 31;  // of Linux 5.2
constexpr std::uint32_t kEnginesFirstProcess = 1;
// Opening must not wait, if a pipe has just taken the file's place.
constexpr int kAlwaysOnOpen = O_NOFOLLOW | O_NONBLOCK | O_NOCTTY;
constexpr int kPassedOnOpen = O_ACCMODE | O_APPEND | O_TRUNC | O_EXCL | O_SYNC | O_DSYNC;

template <typename Value>
std::string packed(const Value& value) {
  return netlink::bytes_of(value);
}

timespec asked_time(std::uint32_t valid, unsigned given, unsigned now, std::uint64_t seconds,
                    std::uint32_t nanoseconds) {
  if ((valid & given) == 0) return {0, UTIME_OMIT};
  return {static_cast<time_t>(seconds), (valid & now) != 0 ? UTIME_NOW : long{nanoseconds}};
}

}  // namespace

template <typename Value>
Value FileRequests::take() {
  Value value{};
  const std::size_t size = std::min(sizeof value, rest_.size());
  std::memcpy(&value, rest_.data(), size);
  rest_.remove_prefix(size);
  return value;
}

std::string FileRequests::take_text() {
  std::string text(rest_.substr(0, rest_.find('\0')));
  rest_.remove_prefix(std::min(text.size() + 1, rest_.size()));
  return text;
}

FileNodes::Name FileRequests::take_name(FileNodes::Id folder) {
  FileNodes::Name name{folder, take_text()};
  if (header_.opcode != FUSE_LOOKUP) nodes_.note_own_change(name);
  return name;
}

std::optional<std::string> FileRequests::answer(const fuse_in_header& header,
                                                std::string_view body) {
  header_ = header;
  rest_ = body;
  switch (header.opcode) {
    case FUSE_INIT:
      return greet();
    case FUSE_FORGET:
      nodes_.forget(header.nodeid, take<fuse_forget_in>().nlookup);
      return std::nullopt;
    case FUSE_BATCH_FORGET:
      for (std::uint32_t left = take<fuse_batch_forget_in>().count; left > 0; --left) {
        const auto one = take<fuse_forget_one>();
        nodes_.forget(one.nodeid, one.nlookup);
      }
      return std::nullopt;
    case FUSE_INTERRUPT:
      return std::nullopt;
    case FUSE_GETATTR:
      return packed(nodes_.attributes(header.nodeid));
    case FUSE_SETATTR:
      return change_attributes();
    case FUSE_OPEN:
    case FUSE_OPENDIR:
      return open_file();
    case FUSE_STATFS:
      return describe_file_system();
    case FUSE_MKNOD:
    case FUSE_MKDIR:
    case FUSE_SYMLINK:
    case FUSE_CREATE:
      return make();
    case FUSE_RENAME:
    case FUSE_RENAME2:
      return rename();
    default:
      return answer_about_name();
  }
}

std::string FileRequests::greet() {
  const auto kernel = take<fuse_init_in>();
  constexpr std::uint32_t kWanted = FUSE_ASYNC_READ | FUSE_ATOMIC_O_TRUNC | FUSE_BIG_WRITES |
                                    FUSE_AUTO_INVAL_DATA | FUSE_MAX_PAGES | FUSE_PARALLEL_DIROPS;
  return packed(fuse_init_out{
      .major = FUSE_KERNEL_VERSION,
      .minor = kFuseMinorVersion,
      .max_readahead = kernel.max_readahead,
      .flags = kernel.flags & kWanted,
      .max_write = kMostFileRequestBytes,
      .time_gran = 1,
      .max_pages = static_cast<std::uint16_t>(kMostFileRequestBytes / getpagesize())});
}

std::string FileRequests::answer_about_name() {
  switch (header_.opcode) {
    case FUSE_LOOKUP:
      return packed(nodes_.look_up(take_name(header_.nodeid)));
    case FUSE_READLINK: {
      const FileNodes::Place place = nodes_.place_of(header_.nodeid);
      std::optional<std::string> target = read_link(place.name, place.folder.get());
      if (!target) throw_errno("read a link");
      return std::move(*target);
    }
    case FUSE_UNLINK:
    case FUSE_RMDIR: {
      const FileNodes::Name name = take_name(header_.nodeid);
      check(unlinkat(nodes_.place_of(name).folder.get(), name.second.c_str(),
                     header_.opcode == FUSE_RMDIR ? AT_REMOVEDIR : 0),
            "remove");
      nodes_.note_removal(name);
      return {};
    }
    case FUSE_LINK: {
      const FileNodes::Place from = nodes_.place_of(take<fuse_link_in>().oldnodeid);
      const FileNodes::Name name = take_name(header_.nodeid);
      check(linkat(from.folder.get(), from.name.c_str(), nodes_.place_of(name).folder.get(),
                   name.second.c_str(), 0),
            "link");
      return packed(nodes_.look_up(name));
    }
    default:
      return answer_about_open_file();
  }
}

// What is left out, such as locks and flushes, the kernel then handles by itself.
std::string FileRequests::answer_about_open_file() {
  switch (header_.opcode) {
    case FUSE_READ: {
      const auto asked = take<fuse_read_in>();
      std::string bytes(asked.size, '\0');
      bytes.resize(check(pread(static_cast<int>(asked.fh), bytes.data(), bytes.size(),
                               static_cast<off_t>(asked.offset)),
                         "read"));
      return bytes;
    }
    case FUSE_WRITE: {
      const auto asked = take<fuse_write_in>();
      nodes_.note_own_change(header_.nodeid);
      const ssize_t count = check(pwrite(static_cast<int>(asked.fh), rest_.data(), rest_.size(),
                                         static_cast<off_t>(asked.offset)),
                                  "write");
      return packed(fuse_write_out{.size = static_cast<std::uint32_t>(count)});
    }
    case FUSE_FALLOCATE: {
      const auto asked = take<fuse_fallocate_in>();
      check(fallocate(static_cast<int>(asked.fh), static_cast<int>(asked.mode),
                      static_cast<off_t>(asked.offset), static_cast<off_t>(asked.length)),
            "allocate");
      return {};
    }
    case FUSE_FSYNC:
    case FUSE_FSYNCDIR:
      check(fsync(static_cast<int>(take<fuse_fsync_in>().fh)), "sync");
      return {};
    case FUSE_READDIR:
      return read_folder_entries();
    case FUSE_RELEASE:
    case FUSE_RELEASEDIR:
      nodes_.close(header_.nodeid, static_cast<int>(take<fuse_release_in>().fh));
      return {};
    default:
      throw SystemError("answer", ENOSYS);
  }
}

std::string FileRequests::make() {
  const std::uint32_t kind = header_.opcode;
  const auto created = kind == FUSE_CREATE ? take<fuse_create_in>() : fuse_create_in{};
  mode_t mode = created.mode;
  if (kind == FUSE_MKNOD) mode = take<fuse_mknod_in>().mode;
  if (kind == FUSE_MKDIR) mode = take<fuse_mkdir_in>().mode;
  const FileNodes::Name name = take_name(header_.nodeid);
  const FileNodes::Place place = nodes_.place_of(name);
  const int folder = place.folder.get();
  const char* entry = place.name.c_str();
  Fd file;
  if (kind == FUSE_MKNOD) check(mknodat(folder, entry, mode, 0), "create");
  if (kind == FUSE_MKDIR) check(mkdirat(folder, entry, mode), "create");
  if (kind == FUSE_SYMLINK) check(symlinkat(take_text().c_str(), folder, entry), "create");
  if (kind == FUSE_CREATE) {
    const int flags = (static_cast<int>(created.flags) & kPassedOnOpen) | O_CREAT | kAlwaysOnOpen;
    file.reset(check(openat(folder, entry, flags, mode), "create"));
  }
  const FileNodes::Owner maker{header_.uid, header_.gid};
  const fuse_entry_out made = nodes_.look_up(name, &maker);
  if (!file) return packed(made);
  return packed(made) + packed(fuse_open_out{.fh = static_cast<std::uint64_t>(
                                                 nodes_.keep_open(made.nodeid, std::move(file)))});
}

std::string FileRequests::rename() {
  const auto asked = header_.opcode == FUSE_RENAME2
                         ? take<fuse_rename2_in>()
                         : fuse_rename2_in{.newdir = take<fuse_rename_in>().newdir};
  const FileNodes::Name from = take_name(header_.nodeid);
  const FileNodes::Name to = take_name(asked.newdir);
  check(renameat2(nodes_.place_of(from).folder.get(), from.second.c_str(),
                  nodes_.place_of(to).folder.get(), to.second.c_str(), asked.flags),
        "rename");
  nodes_.note_rename(from, to, (asked.flags & RENAME_EXCHANGE) != 0);
  return {};
}

std::string FileRequests::change_attributes() {
  const auto asked = take<fuse_setattr_in>();
  const FileNodes::Id node = header_.nodeid;
  // That is the engine raising an event for a change that the command made.
  if (header_.pid == kEnginesFirstProcess) return packed(nodes_.attributes(node));
  nodes_.note_own_change(node);
  const auto has = [&](unsigned bits) { return (asked.valid & bits) != 0; };
  const int opened = has(FATTR_FH) ? static_cast<int>(asked.fh) : nodes_.any_open(node);
  const FileNodes::Place place = opened < 0 || (has(FATTR_SIZE) && !has(FATTR_FH))
                                     ? nodes_.place_of(node)
                                     : FileNodes::Place();
  const int folder = place.folder.get();
  const char* name = place.name.c_str();
  if (has(FATTR_UID | FATTR_GID)) {
    const fuse_attr now = nodes_.attributes(node).attr;
    nodes_.set_owner(node,
                     {has(FATTR_UID) ? asked.uid : now.uid, has(FATTR_GID) ? asked.gid : now.gid});
  }
  if (has(FATTR_MODE))
    check(folder < 0 ? fchmod(opened, asked.mode) : fchmodat(folder, name, asked.mode, 0), "chmod");
  if (has(FATTR_SIZE)) {
    const Fd own(folder < 0 ? -1 : check(openat(folder, name, O_WRONLY | kAlwaysOnOpen), "open"));
    check(ftruncate(own ? own.get() : opened, static_cast<off_t>(asked.size)), "truncate");
  }
  if (has(FATTR_ATIME | FATTR_MTIME)) {
    const std::array times{
        asked_time(asked.valid, FATTR_ATIME, FATTR_ATIME_NOW, asked.atime, asked.atimensec),
        asked_time(asked.valid, FATTR_MTIME, FATTR_MTIME_NOW, asked.mtime, asked.mtimensec)};
    check(folder < 0 ? futimens(opened, times.data())
                     : utimensat(folder, name, times.data(), AT_SYMLINK_NOFOLLOW),
          "set times");
  }
  return packed(nodes_.attributes(node));
}

std::string FileRequests::open_file() {
  const int flags = static_cast<int>(take<fuse_open_in>().flags) & kPassedOnOpen & ~O_EXCL;
  const FileNodes::Place place = nodes_.place_of(header_.nodeid);
  if ((flags & O_TRUNC) != 0) nodes_.note_own_change(header_.nodeid);
  const int file = nodes_.keep_open(
      header_.nodeid, Fd(openat(place.folder.get(), place.name.c_str(), flags | kAlwaysOnOpen)));
  // The kernel drops what it has cached when it sees another size or time of change.
  return packed(fuse_open_out{.fh = static_cast<std::uint64_t>(file),
                              .open_flags = header_.opcode == FUSE_OPEN ? FOPEN_KEEP_CACHE : 0U});
}

std::string FileRequests::read_folder_entries() {
  const auto asked = take<fuse_read_in>();
  const int folder = static_cast<int>(asked.fh);
  check(lseek(folder, static_cast<off_t>(asked.offset), SEEK_SET), "list");
  std::string listed(asked.size, '\0');
  listed.resize(check(syscall(SYS_getdents64, folder, listed.data(), listed.size()), "list"));
  std::string entries;
  dirent64 entry{};
  for (std::size_t at = 0; at < listed.size(); at += entry.d_reclen) {
    std::memcpy(&entry, &listed[at], offsetof(dirent64, d_name));
    const std::string_view name = &listed[at + offsetof(dirent64, d_name)];
    const std::size_t end = entries.size() + FUSE_DIRENT_ALIGN(FUSE_NAME_OFFSET + name.size());
    if (end > asked.size) break;
    entries +=
        packed(std::array<std::uint64_t, 2>{entry.d_ino, static_cast<std::uint64_t>(entry.d_off)});
    entries +=
        packed(std::array<std::uint32_t, 2>{static_cast<std::uint32_t>(name.size()), entry.d_type});
    entries.append(name).resize(end);
  }
  return entries;
}

std::string FileRequests::describe_file_system() const {
  const FileNodes::Place place = nodes_.place_of(header_.nodeid);
  const Fd file(openat(place.folder.get(), place.name.c_str(), O_PATH | O_NOFOLLOW));
  struct statvfs system {};
  check(fstatvfs(file.get(), &system), "look at a file system");
  return packed(fuse_kstatfs{.blocks = system.f_blocks,
                             .bfree = system.f_bfree,
                             .bavail = system.f_bavail,
                             .files = system.f_files,
                             .ffree = system.f_ffree,
                             .bsize = static_cast<std::uint32_t>(system.f_bsize),
                             .namelen = static_cast<std::uint32_t>(system.f_namemax),
                             .frsize = static_cast<std::uint32_t>(system.f_frsize)});
}

}  // namespace corral::sandbox
