#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/fd.h"
#include "sandbox/tool.h"
#include "workspace/git/user_settings.h"
#include "workspace/stored.h"

namespace corral::workspace {

// Past this a file is not searched for flags, and not merged.
inline constexpr std::size_t kMaxInspectedBytes = 8 << 20;

struct GitCall {
  std::vector<std::string> words;
  std::string input;
  TextMap environment;
  std::vector<std::string> readable;
};

// git, confined, in a throwaway repository that borrows the project's objects read-only. So no
// config, hook or attribute of the project has any say, and nothing in it can change.
class ScratchGit {
 public:
  // `common_folder` is empty without a repository. Nothing is made until it is needed.
  ScratchGit(const host::Locations& locations, std::string common_folder);
  ScratchGit(const ScratchGit&) = delete;
  ScratchGit& operator=(const ScratchGit&) = delete;
  ~ScratchGit();

  sandbox::ToolResult attempt(const GitCall& call);
  std::string run(const GitCall& call);  // its output; throws unless it succeeds

  // In the scratch folder, whose repository is "repo".
  std::string path(std::string_view relative);
  int top();
  std::string write(const std::string& relative, std::string_view content);  // gives its path

  // The content of each object that exists and is no longer than kMaxInspectedBytes. With an
  // index, a name may be ":0:PATH".
  TextMap read_objects(const std::set<std::string>& names, const std::string& index = "");

  const std::string& global_ignore();  // the user's

  [[nodiscard]] const host::Locations& locations() const { return locations_; }

 private:
  void make();
  [[nodiscard]] std::string config() const;

  const host::Locations& locations_;
  std::string common_folder_;
  std::string objects_;
  std::string folder_;
  Fd top_;
  UserGitSettings user_settings_;
};

// A call that reads the index at this path, which may be missing.
GitCall with_index(GitCall call, const std::string& index);

std::string empty_tree(ScratchGit& git);  // its id

// In git's double quotes.
std::string git_quoted(std::string_view path);

// The value of GIT_ALTERNATE_OBJECT_DIRECTORIES.
std::string alternates_for(const std::vector<std::string>& folders);

// A folder under `parent` is litter if no process holds its lock and it lacks the file `mark`.
void remove_litter(const std::string& parent, const std::string& mark);

}  // namespace corral::workspace
