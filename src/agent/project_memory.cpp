#include "agent/project_memory.h"

#include "agent/settings_text.h"
#include "base/files.h"
#include "base/letters.h"
#include "base/path.h"
#include "base/text.h"
#include "git/worktrees.h"

namespace corral::agent {
namespace {

// A dash for each UTF-16 unit that is no letter or digit, as JavaScript's replace() leaves it.
std::string dashed(std::string_view text) {
  std::string name;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if ((byte & 0xc0) == 0x80) continue;
    name += is_alphanumeric(letter) ? letter : '-';
    if (byte >= 0xf0) name += '-';
  }
  return name;
}

// In a home with one project, Gemini CLI has no need to number the name.
std::string gemini_project_name(std::string_view folder) {
  const std::string name = lowercase(dashed(name_of(folder)));
  const std::vector<std::string_view> words = split(name, '-');
  return words.empty() ? "project" : join({words.begin(), words.end()}, "-");
}

}  // namespace

std::string claude_project_folder(std::string_view folder, const std::string& root) {
  constexpr std::size_t kLongestName = 200;
  std::string name = dashed(folder);
  if (name.size() > kLongestName) {
    name = name.substr(0, kLongestName) + "-";
    for (const FolderEntry& entry : entries_of(AT_FDCWD, root)) {
      if (entry.name.starts_with(name)) return ".claude/projects/" + entry.name;
    }
  }
  return ".claude/projects/" + name;
}

std::optional<MemoryFolders> find_project_memory(const policy::AgentProfile& profile,
                                                 const host::Locations& locations,
                                                 const AgentHome& home) {
  if (name_of(profile.program) == "claude") {
    const std::string folder = claude_project_folder(git::main_work_tree(locations.project),
                                                     home.locate(".claude/projects"));
    return {{folder + "/memory", folder + "/memory"}};
  }
  if (name_of(profile.program) != "gemini") return std::nullopt;
  const std::string name = peek_at_settings(home.locate(".gemini/projects.json"),
                                            locations)["projects"][locations.current]
                               .text;
  if (!is_word_with(name, "-")) return std::nullopt;
  return {{".gemini/tmp/" + name + "/memory",
           ".gemini/tmp/" + gemini_project_name(locations.current) + "/memory"}};
}

}  // namespace corral::agent
