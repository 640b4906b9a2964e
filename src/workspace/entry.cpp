#include "workspace/entry.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <climits>

#include "base/digest.h"
#include "base/error.h"
#include "base/files.h"
#include "workspace/file_system.h"

namespace corral::workspace {
namespace {

TreeEntry::Kind kind_for_mode(mode_t mode) {
  if (S_ISREG(mode)) return TreeEntry::Kind::File;
  if (S_ISDIR(mode)) return TreeEntry::Kind::Folder;
  return S_ISLNK(mode) ? TreeEntry::Kind::Link : TreeEntry::Kind::Special;
}

bool means_absent(int code) {
  return code == ENOENT || code == ENOTDIR || code == ELOOP;
}

using ReadBuffer = std::array<char, 65536>;

// The first offset from `offset` on that is in no hole, or `size`.
std::uint64_t next_data(const Fd& file, std::uint64_t offset, std::uint64_t size) {
  if (size <= sizeof(ReadBuffer)) return offset;
  const auto from = static_cast<off_t>(offset);
  const off_t found = lseek(file.get(), from, SEEK_DATA);
  if (found == from || (found < 0 && errno != ENXIO)) return offset;
  // From within data, macOS passes over the rest of it.
  if (lseek(file.get(), from, SEEK_HOLE) != from) return offset;
  return found < 0 ? std::max(offset, size) : static_cast<std::uint64_t>(found);
}

std::string_view read_at(const Fd& file, std::uint64_t offset, ReadBuffer& buffer,
                         const std::string& path) {
  const ssize_t count = check(
      pread(file.get(), buffer.data(), buffer.size(), static_cast<off_t>(offset)), "read", path);
  return {buffer.data(), static_cast<std::size_t>(count)};
}

// A zero byte only multiplies the digest by a constant, so a hole multiplies it by a power.
std::uint64_t add_hole_to_digest(std::uint64_t digest, std::uint64_t length) {
  for (std::uint64_t factor = add_to_digest(1, std::string(1, '\0')); length > 0; length /= 2) {
    if (length % 2 == 1) digest *= factor;
    factor *= factor;
  }
  return digest;
}

}  // namespace

std::uint32_t TreeEntry::usable_mode() const {
  constexpr std::uint32_t kEnter = S_IRUSR | S_IXUSR;
  if (is_folder()) return (mode & kEnter) == kEnter ? mode : mode | S_IRWXU;
  return is_file() ? mode | S_IRUSR : 0;
}

bool TreeEntry::resembles(const TreeEntry& other) const {
  return kind == other.kind && usable_mode() == other.usable_mode() && size == other.size;
}

bool TreeEntry::is_unedited(const TreeEntry& earlier) const {
  return resembles(earlier) && (!has_content() || modified == earlier.modified);
}

void TreeEntry::write(ByteWriter& bytes) const {
  bytes.number(static_cast<std::uint8_t>(kind)).number(mode).number(size).number(modified);
  bytes.number(changed).number(inode).number(user).number(group).number(digest);
}

TreeEntry TreeEntry::read(ByteReader& bytes) {
  return {static_cast<Kind>(bytes.number<std::uint8_t>()),
          bytes.number<std::uint32_t>(),
          bytes.number<std::uint64_t>(),
          bytes.number<std::uint64_t>(),
          bytes.number<std::uint64_t>(),
          bytes.number<std::uint64_t>(),
          bytes.number<std::uint32_t>(),
          bytes.number<std::uint32_t>(),
          bytes.number<std::uint64_t>()};
}

Fd open_tree_folder(int top, const std::string& path) {
  if (top == -1) return {};
  Fd folder = open_no_links(top, path, O_RDONLY | O_DIRECTORY);
  if (!folder && !means_absent(errno)) throw_errno("open", path);
  return folder;
}

Fd open_tree_file(int top, const std::string& path) {
  Fd file = open_no_links(top, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  struct stat status {};
  if (!file || fstat(file.get(), &status) < 0) throw_errno("read", path);
  if (!S_ISREG(status.st_mode)) throw Error(path + " changed while it was being read");
  return file;
}

TreeEntry entry_in(int folder, const std::string& name) {
  struct stat status {};
  if (folder == -1) return {};
  if (fstatat(folder, name.empty() ? "." : name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) {
    if (!means_absent(errno)) throw_errno("look at", name);
    return {};
  }
  TreeEntry entry{.kind = kind_for_mode(status.st_mode),
                  .mode = status.st_mode & 0777U,
                  .modified = modified_time(status),
                  .changed = changed_time(status),
                  .inode = status.st_ino,
                  .user = status.st_uid,
                  .group = status.st_gid,
                  .links = status.st_nlink};
  if (entry.has_content()) entry.size = status.st_size;
  return entry;
}

TreeEntry entry_at(int top, const std::string& path) {
  return entry_in(open_tree_folder(top, folder_of(path)).get(), last_name(path));
}

std::vector<std::string> names_in(int folder, const std::string& shown) {
  if (folder == -1) return {};
  auto entries = list_folder(folder);
  if (!entries) throw_errno("list", shown);
  std::vector<std::string> names;
  for (FolderEntry& entry : *entries) names.push_back(std::move(entry.name));
  std::ranges::sort(names);
  return names;
}

std::optional<std::string> content_at(int top, const std::string& path, std::size_t limit) {
  const Fd folder = open_tree_folder(top, folder_of(path));
  const TreeEntry entry = entry_in(folder.get(), last_name(path));
  if (!entry.has_content() || entry.size > limit) return std::nullopt;
  if (entry.is_file()) return read_all(open_tree_file(top, path).get(), limit);
  std::optional<std::string> target = read_link(last_name(path), folder.get());
  if (!target) throw_errno("read", path);
  return target;
}

bool has_same_content(int top, const std::string& path, const TreeEntry& entry, int other_top,
                      const std::string& other_path) {
  if (entry.is_link())
    return content_at(top, path, PATH_MAX) == content_at(other_top, other_path, PATH_MAX);
  const Fd one = open_tree_file(top, path);
  const Fd other = open_tree_file(other_top, other_path);
  ReadBuffer ours;
  ReadBuffer theirs;
  for (std::uint64_t at = 0;;) {
    at = std::min(next_data(one, at, entry.size), next_data(other, at, entry.size));
    const std::string_view piece = read_at(one, at, ours, path);
    if (piece != read_at(other, at, theirs, other_path)) return false;
    if (piece.empty()) return true;
    at += piece.size();
  }
}

std::uint64_t digest_of(std::string_view content) {
  return add_to_digest(kDigestStart, content);
}

std::uint64_t digest_at(int top, const std::string& path, TreeEntry& entry) {
  if (entry.digest != 0 || !entry.has_content()) return entry.digest;
  if (entry.is_link())
    return entry.digest = digest_of(content_at(top, path, PATH_MAX).value_or(""));
  const Fd file = open_tree_file(top, path);
  std::uint64_t digest = kDigestStart;
  ReadBuffer buffer;
  for (std::uint64_t at = 0;;) {
    const std::uint64_t start = next_data(file, at, entry.size);
    const std::string_view piece = read_at(file, start, buffer, path);
    digest = add_to_digest(add_hole_to_digest(digest, start - at), piece);
    if (piece.empty()) return entry.digest = digest;
    at = start + piece.size();
  }
}

bool holds(int top, const std::string& path, TreeEntry& entry, const TreeEntry& wanted) {
  return entry.resembles(wanted) &&
         (!entry.has_content() || digest_at(top, path, entry) == wanted.digest);
}

void copy_entry(int top, const std::string& path, const TreeEntry& entry, int folder,
                const std::string& name, int attributes) {
  if (entry.is_link()) {
    const std::string target = content_at(top, path, PATH_MAX).value_or("");
    check(symlinkat(target.c_str(), folder, name.c_str()), "create", path);
  } else if (entry.is_folder()) {
    check(mkdirat(folder, name.c_str(), S_IRWXU), "create", path);
    set_mode(folder, name, entry.mode | S_IRWXU);
  } else {
    try {
      clone_file(open_tree_file(top, path).get(), folder, name);
    } catch (const SystemError& error) {
      throw SystemError("copy " + path, error.code());
    }
    const Fd copy = open_tree_file(folder, name);
    if (attributes != -1) copy_attributes(attributes, copy.get());
    check(fchmod(copy.get(), static_cast<mode_t>(entry.usable_mode())), "set the mode of", name);
  }
}

void set_mode(int folder, const std::string& name, std::uint32_t mode) {
  // A shared folder keeps the bit that passes its group on.
  struct stat status {};
  check(fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW), "look at", name);
  if (S_ISDIR(status.st_mode)) mode |= status.st_mode & (S_ISGID | S_ISVTX);
  check(fchmodat(folder, name.c_str(), static_cast<mode_t>(mode), AT_SYMLINK_NOFOLLOW),
        "set the mode of", name);
}

void set_modified_time(int folder, const std::string& name, std::uint64_t time) {
  const std::chrono::nanoseconds since(static_cast<std::int64_t>(time));  // negative before 1970
  const auto seconds = std::chrono::floor<std::chrono::seconds>(since);
  const std::array<timespec, 2> times = {
      {{0, UTIME_OMIT},
       {static_cast<time_t>(seconds.count()), static_cast<long>((since - seconds).count())}}};
  check(utimensat(folder, name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW), "set the time of",
        name);
}

WritableFolder::WritableFolder(int top, const std::string& path)
    : folder_(open_tree_folder(top, path)) {
  struct stat status {};
  if (!folder_ || fstat(folder_.get(), &status) < 0 || (status.st_mode & S_IWUSR) != 0) return;
  // In another's folder this fails, and the write that needed it says so.
  const mode_t mode = status.st_mode & 07777;
  if (fchmod(folder_.get(), mode | S_IWUSR) == 0) read_only_mode_ = mode;
}

WritableFolder::~WritableFolder() {
  if (read_only_mode_) fchmod(folder_.get(), *read_only_mode_);
}

}  // namespace corral::workspace
