#pragma once

// A change to the host's files that happens whole or not at all. In a project's state folder:
//
//   applied/pending/planned    being carried out: recovery rolls it back
//   applied/pending/journal    carried out: recovery tidies up
//   applied/N/journal          a finished apply, for undo
//   applied/N/old/STEP         what that step replaced

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "workspace/entry.h"
#include "workspace/stored.h"

namespace corral {

struct JournalStep {
  // In the order that they are carried out.
  enum class Role : std::uint8_t {
    Objects,  // never undone: a later commit may need them
    File,
    Home,  // these two change by themselves, so they are undone whatever they hold by then
    Index,
    Ref,
    Ledger,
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

  void save(const std::string& name) const;
  static std::optional<Journal> load(const std::string& folder, const std::string& name);
};

// Makes `path` a file with that content.
JournalStep step_to_write(JournalStep::Role role, const std::string& root, const std::string& path,
                          std::string content);

std::string applied_folder(const std::string& project_state);

// The folders of the finished applies, oldest first.
std::vector<std::string> list_applies(const std::string& project_state);

}  // namespace corral
