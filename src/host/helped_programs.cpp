#include "host/helped_programs.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"

namespace corral {
namespace {

bool add_if_binary(const std::string& path, std::vector<std::string>& programs) {
  if (access(path.c_str(), X_OK) < 0) return false;
  const ResolvedPath where = resolve(path);
  const Fd file = open_no_links(AT_FDCWD, where.path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  std::array<char, 4> start{};
  if (name_of(where.path) != name_of(path) || where.kind != FileKind::File ||
      read(file.get(), start.data(), start.size()) < 0 ||
      std::string_view(start.data(), start.size()) != "\177ELF") {
    return false;
  }
  if (std::ranges::count(programs, where.path) == 0) programs.push_back(where.path);
  return true;
}

}  // namespace

std::vector<std::string> find_helped_programs(std::string_view search_path) {
  std::vector<std::string_view> folders = split(search_path, ':');
  std::erase_if(folders, [](std::string_view folder) { return !folder.starts_with('/'); });
  std::vector<std::string> programs;
  for (const char* name : {"git", "find", "install", "ln", "mv", "rm", "sed", "tar"}) {
    const auto first = std::ranges::find_if(folders, [&](std::string_view folder) {
      return add_if_binary(join_path(folder, name), programs);
    });
    // A test or a login shell may set a PATH of its own.
    if (first == folders.end() || *first != "/usr/bin")
      add_if_binary(join_path("/usr/bin", name), programs);
  }
  for (const std::string& git : std::vector(programs)) {
    if (name_of(git) != "git") continue;
    for (const char* helper : {"lib/git-core/git", "libexec/git-core/git"}) {
      add_if_binary(join_path(parent_of(parent_of(git)), helper), programs);
    }
  }
  return programs;
}

}  // namespace corral
