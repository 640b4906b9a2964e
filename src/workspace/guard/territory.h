#pragma once

// Where to look for guarded files.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "plan/guard.h"

namespace corral {

// A path that the host would look up. Nothing need be there.
struct Lead {
  enum class Kind : std::uint8_t {
    Plain,  // a file, or a folder with all that is in it
    Hook,
    GitConfig,
    RebaseList,  // or another file of a rebase or cherry-pick that has stopped
    Link,        // only the links on the way matter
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
  std::string listed;  // the guarded folder that it was found in, if any

  [[nodiscard]] bool concerns_git() const {
    return kind != Kind::Plain && kind != Kind::RebaseList && kind != Kind::Link;
  }
};

class Territory {
 public:
  explicit Territory(const GuardPlan& plan) : plan_(plan) {}

  [[nodiscard]] const GuardPlan& plan() const { return plan_; }
  [[nodiscard]] std::vector<std::string> roots() const;

  // Nothing outside the roots.
  [[nodiscard]] std::optional<GuardPlan::Area> area(std::string_view path) const;
  [[nodiscard]] std::optional<GuardPlan::Reach> reach(std::string_view path) const;
  [[nodiscard]] bool is_walked(std::string_view path) const;
  [[nodiscard]] bool is_top(std::string_view folder) const;  // a root, or its .git

  // By an `rw:` rule on the file, or on a guarded folder around it.
  [[nodiscard]] bool is_lifted(std::string_view path, const Lead& lead) const;

  // Those that no folder's names show.
  [[nodiscard]] std::vector<Lead> standing_leads() const;
  [[nodiscard]] std::vector<Lead> leads_in(const std::string& folder,
                                           const std::vector<FolderEntry>& entries) const;
  [[nodiscard]] std::vector<std::string> subfolders(const std::string& folder,
                                                    const std::vector<FolderEntry>& entries) const;

  // Within a .git or a folder of installed packages.
  [[nodiscard]] bool is_bulk(std::string_view folder) const;

 private:
  [[nodiscard]] std::string_view below_root(std::string_view path) const;

  const GuardPlan& plan_;
};

// Whether a new entry of this name, in any letter case, can change what git does in its folder.
bool matters_to_git(std::string_view name);

}  // namespace corral
