#include "host/helped_programs.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"

namespace corral::host {
namespace {

// False if no program is there at all.
bool add_if_binary(const std::string& path, bool is_first, std::vector<HelpedProgram>& programs) {
  if (access(path.c_str(), X_OK) < 0) return false;
  const ResolvedPath where = resolve(path);
  const Fd file = open_no_links(AT_FDCWD, where.path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  std::array<char, 4> start{};
  if (name_of(where.path) != name_of(path) || where.kind != FileKind::File ||
      read(file.get(), start.data(), start.size()) < 0 ||
      std::string_view(start.data(), start.size()) != "\177ELF") {
    return true;
  }
  if (std::ranges::count(programs, where.path, &HelpedProgram::path) == 0) {
    programs.push_back({where.path, is_first});
  }
  return true;
}

}  // namespace

std::vector<HelpedProgram> find_helped_programs(std::string_view search_path) {
  std::vector<std::string_view> folders = split(search_path, ':');
  std::erase_if(folders, [](std::string_view folder) { return !folder.starts_with('/'); });
  std::vector<HelpedProgram> programs;
  for (const std::string_view name : split(kHelpedPrograms, ' ')) {
    const auto first = std::ranges::find_if(folders, [&](std::string_view folder) {
      return add_if_binary(join_path(folder, name), true, programs);
    });
    // A test or a login shell may set a PATH of its own.
    if (first == folders.end() || *first != "/usr/bin")
      add_if_binary(join_path("/usr/bin", name), false, programs);
  }
  for (const char* helper : {"/usr/lib/git-core/git", "/usr/libexec/git-core/git"}) {
    add_if_binary(helper, false, programs);
  }
  return programs;
}

}  // namespace corral::host
