#include "sandbox/linux/image/layers.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/error.h"
#include "base/files.h"
#include "base/numbers.h"
#include "base/remove_tree.h"
#include "base/shortage.h"

namespace corral::sandbox {
namespace {

constexpr std::string_view kWhiteout = ".wh.";
constexpr std::string_view kOpaqueWhiteout = ".wh..wh..opq";

Fd enter_layer_folder(int parent, const std::string& name) {
  Fd folder(openat(parent, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!folder) throw_if_shortage("open", name);
  return folder;
}

void obey_whiteout(const std::string& name, int root) {
  if (name == kOpaqueWhiteout) {
    for (const FolderEntry& lower : entries_of(root)) remove_tree(root, lower.name);
    return;
  }
  const std::string hidden = name.substr(kWhiteout.size());
  if (hidden.empty() || hidden == "." || hidden == "..")
    throw Error("a layer has a whiteout that names no file");
  remove_tree(root, hidden);
}

void lay_folder(int layer, int root, const std::string& name, mode_t mode, std::size_t depth) {
  check(fchmodat(layer, name.c_str(), S_IRWXU, 0), "open", name);
  if (!enter_layer_folder(root, name)) {
    remove_tree(root, name);
    check(mkdirat(root, name.c_str(), S_IRWXU), "create", name);
  }
  const Fd from = enter_layer_folder(layer, name);
  const Fd to = enter_layer_folder(root, name);
  check(fchmod(to.get(), (mode & (ACCESSPERMS | S_ISVTX)) | S_IRWXU), "create", name);
  lay_layer(from.get(), to.get(), depth + 1);
}

}  // namespace

void lay_layer(int layer, int root, std::size_t depth) {
  if (depth > kDeepestImageFolder)
    throw Error("it has a path of more than " + count_of(kDeepestImageFolder, "folder"));
  std::optional<std::vector<FolderEntry>> entries = list_folder(layer);
  if (!entries) throw_errno("list a layer");
  // A whiteout hides only what lies below, so those come first.
  const auto is_whiteout = [](const FolderEntry& entry) {
    return entry.name.starts_with(kWhiteout);
  };
  std::partition(entries->begin(), entries->end(), is_whiteout);
  for (const FolderEntry& entry : *entries) {
    const char* name = entry.name.c_str();
    struct stat status {};
    check(fstatat(layer, name, &status, AT_SYMLINK_NOFOLLOW), "look at", name);
    if (is_whiteout(entry)) {
      obey_whiteout(entry.name, root);
    } else if (S_ISDIR(status.st_mode)) {
      lay_folder(layer, root, entry.name, status.st_mode, depth);
    } else {
      remove_tree(root, entry.name);
      if (S_ISREG(status.st_mode))
        check(fchmodat(layer, name, (status.st_mode & ACCESSPERMS) | S_IRUSR | S_IWUSR, 0), "open",
              name);
      if (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode))
        check(renameat(layer, name, root, name), "move", name);
    }
  }
}

}  // namespace corral::sandbox
