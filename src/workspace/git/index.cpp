#include "workspace/git/index.h"

#include "base/files.h"
#include "base/text.h"

namespace corral::workspace {

TextMap list_index(ScratchGit& git, const std::string& index) {
  TextMap entries;
  if (!has_entry(index)) return entries;
  const std::string listing = git.run(with_index({{"ls-files", "--stage", "-z"}}, index));
  for (const std::string_view line : split(listing, '\0')) {
    const std::size_t tab = line.find('\t');
    entries[std::string(line.substr(tab + 1))] = line.substr(0, tab);
  }
  return entries;
}

void set_index_entries(ScratchGit& git, const std::string& index, const TextMap& entries) {
  if (entries.empty()) return;
  // Mode 0 removes a path, whatever object it names. Removals come first, to make room.
  const std::string removal = "0 " + empty_tree(git);
  std::string removed;
  std::string added;
  for (const auto& [path, entry] : entries) {
    (entry.empty() ? removed : added) += (entry.empty() ? removal : entry) + "\t" + path + '\0';
  }
  git.run({{"update-index", "-z", "--index-info"}, removed + added, {{"GIT_INDEX_FILE", index}}});
}

}  // namespace corral::workspace
