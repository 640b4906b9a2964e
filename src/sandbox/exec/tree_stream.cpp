#include "sandbox/exec/tree_stream.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdint>
#include <vector>

#include "base/bytes.h"
#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "base/shortage.h"

namespace corral::sandbox {
namespace {

constexpr std::size_t kCopiedPieceBytes = 128 << 10;

// Its name follows, and then a file's content, a link's target, or a folder's entries and an End.
struct StreamedEntry {
  enum class Kind : std::uint8_t { File, Link, Folder, End };
  static constexpr std::size_t kHeadBytes = 25;

  Kind kind = Kind::End;
  std::uint16_t mode = 0;
  std::uint64_t seconds = 0;
  std::uint32_t nanoseconds = 0;
  std::uint64_t size = 0;
  std::string name;
};

// Returns how many bytes there were, up to `most`.
std::uint64_t copy_up_to(int from, int to, std::uint64_t most, const std::string& path) {
  std::vector<char> buffer(std::min<std::uint64_t>(most, kCopiedPieceBytes));
  std::uint64_t done = 0;
  while (done < most) {
    const std::size_t wanted = std::min<std::uint64_t>(most - done, buffer.size());
    const auto count =
        static_cast<std::size_t>(check(read(from, buffer.data(), wanted), "read", path));
    if (count == 0) break;
    if (!write_all(to, {buffer.data(), count})) throw_errno("write", path);
    done += count;
  }
  return done;
}

void write_streamed(int output, const StreamedEntry& entry, std::string_view content = {}) {
  ByteWriter head;
  head.number(static_cast<std::uint8_t>(entry.kind)).number(entry.mode).number(entry.seconds);
  head.number(entry.nanoseconds).number(entry.size).sized(entry.name, 2).raw(content);
  if (!write_all(output, head.bytes())) throw_errno("send", entry.name);
}

void pack_entry(int folder, const std::string& name, const std::string& path, int depth,
                int output) {
  struct stat status {};
  check(fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW), "look at", path);
  StreamedEntry entry{StreamedEntry::Kind::File,
                      static_cast<std::uint16_t>(status.st_mode & 0777),
                      static_cast<std::uint64_t>(status.st_mtim.tv_sec),
                      static_cast<std::uint32_t>(status.st_mtim.tv_nsec),
                      static_cast<std::uint64_t>(status.st_size),
                      std::string(name_of(name))};
  if (S_ISLNK(status.st_mode)) {
    const std::optional<std::string> target = read_link(name, folder);
    if (!target) throw_errno("read", path);
    entry.kind = StreamedEntry::Kind::Link;
    entry.size = target->size();
    return write_streamed(output, entry, *target);
  }
  if (S_ISREG(status.st_mode)) {
    const Fd file = open_regular_file(folder, name, O_RDONLY | O_NOFOLLOW);
    write_streamed(output, entry);
    if (copy_up_to(file.get(), output, entry.size, path) < entry.size)
      throw Error(path + " got shorter while it was copied");
    return;
  }
  if (!S_ISDIR(status.st_mode)) throw Error(path + " is not a file, folder or link");
  if (depth == kMaxStreamedDepth) throw Error(path + " is more than 200 folders deep");
  const Fd inner(check(
      openat(folder, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC), "open", path));
  const std::optional<std::vector<FolderEntry>> entries = list_folder(inner.get());
  if (!entries) throw_errno("list", path);
  entry.kind = StreamedEntry::Kind::Folder;
  write_streamed(output, entry);
  for (const FolderEntry& found : *entries)
    pack_entry(inner.get(), found.name, join_path(path, found.name), depth + 1, output);
  write_streamed(output, {});
}

class TreeUnpacker {
 public:
  explicit TreeUnpacker(int input) : input_(input) {}

  [[nodiscard]] StreamedEntry next() const {
    const std::string bytes = take(StreamedEntry::kHeadBytes);
    ByteReader head(bytes);
    return {static_cast<StreamedEntry::Kind>(head.number<std::uint8_t>()),
            head.number<std::uint16_t>(),
            head.number<std::uint64_t>(),
            head.number<std::uint32_t>(),
            head.number<std::uint64_t>(),
            take(head.number<std::uint16_t>())};
  }

  void make(const StreamedEntry& entry, int folder, const std::string& path, int depth) const {
    const char* name = entry.name.c_str();
    struct stat old {};
    const bool exists = fstatat(folder, name, &old, AT_SYMLINK_NOFOLLOW) == 0;
    if (!exists) throw_if_shortage("look at", path);
    if (exists && (S_ISLNK(old.st_mode) || entry.kind == StreamedEntry::Kind::Link))
      check(unlinkat(folder, name, 0), "replace", path);
    if (entry.kind == StreamedEntry::Kind::Link && entry.size < PATH_MAX) {
      check(symlinkat(take(entry.size).c_str(), folder, name), "create", path);
    } else if (entry.kind == StreamedEntry::Kind::File) {
      const Fd file =
          open_regular_file(folder, entry.name, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
      check(fchmod(file.get(), entry.mode & 0777), "set the mode of", path);
      if (copy_up_to(input_, file.get(), entry.size, path) < entry.size) throw cut_short();
      set_time(entry, file, path);
    } else if (entry.kind == StreamedEntry::Kind::Folder && depth < kMaxStreamedDepth) {
      make_folder(entry, folder, path, depth);
    } else {
      throw malformed();
    }
  }

 private:
  static Error cut_short() { return Error(kStreamCutShort); }
  static Error malformed() { return Error("the copy is malformed"); }

  static void set_time(const StreamedEntry& entry, const Fd& file, const std::string& path) {
    const std::array<timespec, 2> times = {
        {{0, UTIME_OMIT},
         {static_cast<time_t>(entry.seconds), static_cast<long>(entry.nanoseconds)}}};
    check(futimens(file.get(), times.data()), "set the time of", path);
  }

  void make_folder(const StreamedEntry& entry, int folder, const std::string& path,
                   int depth) const {
    const char* name = entry.name.c_str();
    const bool is_new = mkdirat(folder, name, S_IRWXU) == 0;
    if (!is_new && errno != EEXIST) throw_errno("create", path);
    const Fd made(
        check(openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC), "open", path));
    for (StreamedEntry inner = next(); inner.kind != StreamedEntry::Kind::End; inner = next()) {
      if (inner.name.empty() || inner.name == "." || inner.name == ".." ||
          inner.name.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
        throw malformed();
      }
      make(inner, made.get(), join_path(path, inner.name), depth + 1);
    }
    if (!is_new) return;
    check(fchmod(made.get(), entry.mode & 0777), "set the mode of", path);
    set_time(entry, made, path);
  }

  [[nodiscard]] std::string take(std::size_t size) const {
    std::string bytes(size, '\0');
    for (std::size_t done = 0; done < size;) {
      const ssize_t count = check(read(input_, bytes.data() + done, size - done), "read the copy");
      if (count == 0) throw cut_short();
      done += count;
    }
    return bytes;
  }

  int input_;
};

}  // namespace

void pack_tree(int folder, const std::string& name, int output) {
  pack_entry(folder, name, name, 0, output);
}

void unpack_tree(int input, int folder, const std::string& name) {
  const TreeUnpacker unpacker(input);
  StreamedEntry top = unpacker.next();
  top.name = name;
  unpacker.make(top, folder, name, 0);
}

Fd open_regular_file(int folder, const std::string& path, int flags) {
  const std::string action = (flags & O_ACCMODE) == O_RDONLY ? "read" : "write";
  Fd file(check(openat(folder, path.c_str(), flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0666),
                action, path));
  struct stat status {};
  check(fstat(file.get(), &status), action, path);
  if (S_ISDIR(status.st_mode)) throw SystemError(action + " " + path, EISDIR);
  if (!S_ISREG(status.st_mode))
    throw SystemError(action + " " + path + ", which is no regular file", EINVAL);
  return file;
}

void copy_to_end(int from, int to, const std::string& path) {
  copy_up_to(from, to, UINT64_MAX, path);
}

}  // namespace corral::sandbox
