#include "base/resolve.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"

namespace corral {
namespace {

constexpr std::size_t kMaxLinks = 40;  // the kernel's own limit

void push_names(std::string_view path, std::vector<std::string>& stack) {
  const std::vector<std::string_view> names = split(path, '/');
  stack.insert(stack.end(), names.rbegin(), names.rend());
}

// A kernel that is short of memory has not said that the path is missing.
bool read_target(const std::string& link, std::array<char, PATH_MAX>& target) {
  if (readlink(link.c_str(), target.data(), target.size() - 1) > 0) return true;
  if (errno == ENOMEM) throw_errno("look at", link);
  return false;
}

ResolvedPath resolve_name_by_name(const std::string& path) {
  ResolvedPath result{"/", FileKind::Folder};
  std::vector<std::string> names;
  push_names(path, names);
  while (!names.empty()) {
    const std::string next = normalise(join_path(result.path, names.back()));
    names.pop_back();
    struct stat status {};
    const bool exists = result.kind != FileKind::Missing && lstat(next.c_str(), &status) == 0;
    if (!exists && result.kind == FileKind::Folder && errno == ENOMEM) throw_errno("look at", next);
    if (!exists && result.kind == FileKind::Folder && errno == EACCES) {
      result.blocked = true;
      break;
    }
    result.kind = exists ? kind_of_mode(status.st_mode) : FileKind::Missing;
    std::array<char, PATH_MAX> target{};
    if (result.kind == FileKind::Link && result.links.size() < kMaxLinks &&
        read_target(next, target)) {
      result.links.push_back({next, target.data()});
      push_names(target.data(), names);
      if (target[0] == '/') result.path = "/";
      result.kind = FileKind::Folder;
      continue;
    }
    if (result.kind == FileKind::Link) {
      // On macOS a link has a mode, which can keep it from being read but not from being followed.
      if ((status.st_mode & S_IRUSR) == 0) result.links.push_back({next});
      result.kind = FileKind::Missing;
    }
    result.path = next;
  }
  return result;
}

}  // namespace

FileKind kind_of_mode(mode_t mode) {
  if (S_ISDIR(mode)) return FileKind::Folder;
  if (S_ISLNK(mode)) return FileKind::Link;
  if (S_ISSOCK(mode)) return FileKind::Socket;
  return S_ISCHR(mode) || S_ISBLK(mode) ? FileKind::Device : FileKind::File;
}

std::string path_from(std::string_view folder, std::string_view path) {
  return path.starts_with('/') ? std::string(path) : join_path(folder, path);
}

ResolvedPath resolve(const std::string& path) {
  // Most paths hold no link, and then one lookup answers.
  if (std::optional<ResolvedPath> found = resolve_at_once(path)) return std::move(*found);
  ResolvedPath found = resolve_name_by_name(path);
  found.path = spelling_on_disk(found.path);
  for (Link& link : found.links) link.path = spelling_on_disk(link.path);
  return found;
}

}  // namespace corral
