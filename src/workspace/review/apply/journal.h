#pragma once

// A change to the host's files that happens whole or not at all. In a project's state folder:
//
//   applied/pending/planned    being carried out: recovery rolls it back
//   applied/pending/journal    carried out: recovery tidies up
//   applied/N/journal          a finished apply, for undo
//   applied/N/old/STEP         what that step replaced
//   applied/N/old/STEP.link    the replaced file itself, if it had other names
//   applied/N/old/STEP.new     what the step wrote, where the stage does not have it

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "workspace/entry.h"
#include "workspace/stored.h"

namespace corral::workspace {

struct JournalStep {
  // In the order that they are carried out.
  enum class Role : std::uint8_t {
    Objects,  // never undone: a later commit may need them
    File,
    Home,  // undone unless it has changed since
    Index,
    Ref,
    Ledger,
    Time,  // only sets a file's time
    Log,   // a reflog: undone unless it has changed since
  };

  Role role = Role::File;
  std::string root;  // absolute
  std::string path;
  TreeEntry before;
  TreeEntry after;

  // Not stored. Where the new content is, unless it is given.
  int source = -1;
  std::string source_path;
  std::optional<std::string> content;
  bool sets_time = false;
  bool links_to_source = false;  // it becomes another name of the source, if it can
  std::uint64_t link_group = 0;  // steps of one group become names of one file

  // Stored. A read-only folder is writable while a step works in it, and recovery closes it again.
  std::uint32_t folder_mode = 0;

  [[nodiscard]] bool is_in_project() const { return role == Role::File || role == Role::Time; }
  [[nodiscard]] bool is_checked() const { return role == Role::File || role == Role::Ref; }
};

struct Journal {
  std::string folder;
  std::string token;  // in the names of its temporary files
  std::string review;
  std::vector<JournalStep> steps;
  TextMap earlier_ledger;  // what the apply overwrote there; empty text for what it added
  std::string retires;     // of an undo: the folder of the apply that is over with it
  bool is_undo = false;
  std::string head;  // of an apply that replaces the index: git's HEAD afterwards

  void save(const std::string& name) const;
  static std::optional<Journal> load(const std::string& folder, const std::string& name);
};

// Makes `path` a file with that content.
JournalStep step_to_write(JournalStep::Role role, const std::string& root, const std::string& path,
                          std::string content);

std::string applied_folder(const std::string& project_state);

// The folders of the finished applies, oldest first.
std::vector<std::string> list_applies(const std::string& project_state);

}  // namespace corral::workspace
