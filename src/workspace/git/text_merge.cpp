#include "workspace/git/text_merge.h"

namespace corral::workspace {

std::optional<std::string> merge_texts(ScratchGit& git, const std::string& base,
                                       const std::string& ours, const std::string& theirs) {
  if (ours == base || ours == theirs) return theirs;
  if (theirs == base) return ours;
  sandbox::ToolResult result =
      git.attempt({{"merge-file", "-p", "-q", git.write("ours", ours), git.write("base", base),
                    git.write("theirs", theirs)}});
  return result.status == 0 ? std::optional(std::move(result.output)) : std::nullopt;
}

std::optional<std::string> merge_with_markers(ScratchGit& git, const std::string& base,
                                              const std::string& ours, const std::string& theirs) {
  constexpr int kMostConflictsCounted = 127;  // a higher status is an error
  sandbox::ToolResult result = git.attempt(
      {{"merge-file", "-p", "-L", "yours", "-L", "before", "-L", "the run's",
        git.write("ours", ours), git.write("base", base), git.write("theirs", theirs)}});
  const bool is_merged = result.status <= kMostConflictsCounted && result.errors.empty();
  return is_merged ? std::optional(std::move(result.output)) : std::nullopt;
}

bool includes_changes(ScratchGit& git, const std::string& base, const std::string& version,
                      const std::string& text) {
  return merge_texts(git, base, version, text) == text;
}

}  // namespace corral::workspace
