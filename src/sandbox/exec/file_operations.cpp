#include "sandbox/exec/file_operations.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

#include "base/error.h"
#include "base/files.h"
#include "base/json.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "base/shortage.h"
#include "sandbox/exec/tree_stream.h"

namespace corral::sandbox {
namespace {

using Operands = std::vector<std::string>;

struct NamedEntry {
  std::string folder;
  std::string name;

  explicit NamedEntry(std::string path) {
    path.erase(path.find_last_not_of('/') + 1);
    const std::size_t slash = path.rfind('/');
    folder = slash == std::string::npos ? "." : path.substr(0, slash + 1);
    name = path.substr(slash + 1);
  }

  [[nodiscard]] Fd open_folder() const {
    return Fd(check(open(folder.c_str(), O_RDONLY | O_DIRECTORY), "open", folder));
  }
};

std::string path_without_links(const std::string& path) {
  std::array<char, PATH_MAX> real{};
  if (realpath(path.c_str(), real.data()) == nullptr) throw_errno("find", path);
  return real.data();
}

void make_way_to(const std::string& path) {
  for (std::size_t slash = 0; (slash = path.find('/', slash + 1)) != std::string::npos;) {
    const std::string folder = path.substr(0, slash);
    if (access(folder.c_str(), F_OK) < 0 && mkdir(folder.c_str(), 0777) < 0 && errno != EEXIST)
      throw_errno("create the folder of", path);
  }
}

void print_entry(const std::string& path, const struct stat& status) {
  std::string_view kind = "other";
  if (S_ISREG(status.st_mode)) kind = "file";
  if (S_ISDIR(status.st_mode)) kind = "folder";
  if (S_ISLNK(status.st_mode)) kind = "link";
  const Json entry = Json::object({{"path", path},
                                   {"kind", kind},
                                   {"size", status.st_size},
                                   {"mode", status.st_mode & 0777U},
                                   {"modified", status.st_mtime}});
  if (!write_all(STDOUT_FILENO, entry.compact() + "\n")) throw_errno("describe", path);
}

void read_operation(const Operands& words) {
  copy_to_end(open_regular_file(AT_FDCWD, words.at(1), O_RDONLY).get(), STDOUT_FILENO, words.at(1));
}

void write_operation(const Operands& words) {
  const std::string& path = words.at(1);
  make_way_to(path);
  const Fd file = open_regular_file(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC);
  if (words.size() > 2)
    check(fchmod(file.get(), number_at_start<mode_t>(words[2]).value_or(0)), "set the mode of",
          path);
  copy_to_end(STDIN_FILENO, file.get(), path);
}

void stat_operation(const Operands& words) {
  struct stat status {};
  check(stat(words.at(1).c_str(), &status), "look at", words.at(1));
  print_entry(path_without_links(words.at(1)), status);
}

void list_operation(const Operands& words) {
  std::optional<std::vector<FolderEntry>> entries = list_folder(AT_FDCWD, words.at(1));
  if (!entries) throw_errno("list", words.at(1));
  std::ranges::sort(*entries, {}, &FolderEntry::name);
  for (const FolderEntry& entry : *entries) {
    struct stat status {};
    if (lstat((words.at(1) + "/" + entry.name).c_str(), &status) == 0) {
      print_entry(entry.name, status);
    } else if (errno != ENOENT) {
      throw_errno("list", words.at(1));
    }
  }
}

void mkdir_operation(const Operands& words) {
  make_way_to(words.at(1) + "/");
  check(access((words.at(1) + "/").c_str(), F_OK), "create", words.at(1));
}

void remove_operation(const Operands& words) {
  const NamedEntry entry(words.at(1));
  struct stat status {};
  check(lstat(words.at(1).c_str(), &status), "remove", words.at(1));
  if (entry.name.empty() || entry.name == "." || entry.name == "..")
    throw SystemError("remove " + words.at(1), EINVAL);
  remove_tree(entry.open_folder().get(), entry.name);
}

void pack_operation(const Operands& words) {
  pack_tree(AT_FDCWD, path_without_links(words.at(1)), STDOUT_FILENO);
}

void unpack_operation(const Operands& words) {
  const std::string& path = words.at(1);
  if (path.ends_with('/')) make_way_to(path);
  if (const Fd folder{open(path.c_str(), O_RDONLY | O_DIRECTORY)})
    return unpack_tree(STDIN_FILENO, folder.get(), words.at(2));
  throw_if_shortage("open", path);
  make_way_to(path);
  const NamedEntry entry(path);
  unpack_tree(STDIN_FILENO, entry.open_folder().get(), entry.name);
}

struct FileOperation {
  std::string_view name;
  void (*run)(const Operands&);
};

constexpr auto kFileOperations = std::to_array<FileOperation>({
    {"read", read_operation},
    {"write", write_operation},
    {"stat", stat_operation},
    {"list", list_operation},
    {"mkdir", mkdir_operation},
    {"remove", remove_operation},
    {"pack", pack_operation},
    {"unpack", unpack_operation},
});

}  // namespace

int run_file_operation(const std::vector<std::string>& words) {
  try {
    const auto* found = std::ranges::find(kFileOperations, words.at(0), &FileOperation::name);
    if (found == kFileOperations.end()) throw Error("the run does not know " + words.at(0));
    found->run(words);
    return 0;
  } catch (const std::exception& failure) {
    write_all(STDERR_FILENO, failure.what());
    const auto* system = dynamic_cast<const SystemError*>(&failure);
    return system != nullptr ? system->code() : EIO;
  }
}

}  // namespace corral::sandbox
