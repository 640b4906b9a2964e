#pragma once

// Where to look for guarded files.

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "plan/guard.h"

namespace corral::workspace {

// A path that the host would look up. Nothing need be there.
struct Candidate {
  enum class Kind : std::uint8_t {
    Plain,  // a file, or a folder with all that is in it
    Policy,
    Hook,
    GitConfig,
    Sequence,  // a file of a rebase or cherry-pick that has stopped
    Link,      // only the links on the way matter
    CommonDir,
    DotGit,  // a git folder, or a file that names one
    GitFolder,
  };

  std::string path;
  Kind kind = Kind::Plain;
  std::string base;       // what follows this in the path makes it guarded
  std::string work_tree;  // where git would run hooks
  bool is_new = false;    // what leads here may date from this run, whatever the file's own age
  bool is_new_tree = false;
  std::string listed;               // the guarded folder that it was found in, if any
  std::string origin;               // the folder whose names led here, or empty
  bool is_hosts_reference = false;  // what leads here was changed in this run, by the host

  [[nodiscard]] bool concerns_git() const {
    return kind == Kind::Hook || kind == Kind::GitConfig || kind >= Kind::CommonDir;
  }
};

struct FolderMove {
  std::string from;
  std::string to;

  void apply(std::string& path) const;
};

// Its paths are the host's. They differ from the sandbox's once the host has renamed a root.
class GuardScope {
 public:
  explicit GuardScope(const plan::GuardSpec& plan);

  [[nodiscard]] const plan::GuardSpec& plan() const { return plan_; }
  [[nodiscard]] std::vector<std::string> roots() const;

  void add_roots(const plan::GuardSpec& more);

  // Finds the roots that have been renamed, and takes their new paths.
  std::vector<FolderMove> follow_moves();
  void note_read_only(const std::string& path) { plan_.areas[path] = plan::GuardSpec::Area::Fixed; }
  // See GuardSpec::hooks_anywhere. False if there are none.
  bool guard_hooks_anywhere(const std::set<std::string>& folders);
  // Empty outside the roots.
  [[nodiscard]] std::string path_inside(std::string_view path) const;

  // Nothing outside the roots.
  [[nodiscard]] std::optional<plan::GuardSpec::Area> area(std::string_view path) const;
  [[nodiscard]] std::optional<plan::GuardSpec::Reach> reach(std::string_view path) const;
  [[nodiscard]] std::string_view root_of(std::string_view path) const;  // or else "/"
  [[nodiscard]] bool is_walked(std::string_view path) const;
  [[nodiscard]] bool is_top(std::string_view folder) const;  // a root, or its .git

  // Whether a rule keeps the command from reading it, were it to exist.
  [[nodiscard]] bool is_denied(std::string_view path) const;

  [[nodiscard]] bool is_forbidden(std::string_view path) const;  // by `deny-write`

  // By an `rw:` rule on the file, or on a guarded folder around it.
  [[nodiscard]] bool is_lifted(std::string_view path, const Candidate& candidate) const;

  // Those that no folder's names show.
  [[nodiscard]] std::vector<Candidate> standing_candidates() const;
  [[nodiscard]] std::vector<Candidate> candidates_in(const std::string& folder,
                                                     const std::vector<FolderEntry>& entries) const;
  [[nodiscard]] std::vector<std::string> subfolders(const std::string& folder,
                                                    const std::vector<FolderEntry>& entries) const;

  // Whether a new entry of this name, in any letter case, can make something in its folder guarded.
  [[nodiscard]] bool is_telling_name(std::string_view name) const;

  // Within a .git or a folder of installed packages.
  [[nodiscard]] bool is_bulk(std::string_view folder) const;

 private:
  struct Root {
    std::string inside;
    std::string path;
    Fd folder;
  };

  [[nodiscard]] std::string_view below_root(std::string_view path) const;

  plan::GuardSpec plan_;
  std::vector<Root> roots_;
};

}  // namespace corral::workspace
