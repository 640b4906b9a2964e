#pragma once

// What one apply takes of the changes that the command line names.

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "workspace/review/apply/conflicts.h"
#include "workspace/review/report/diff.h"

namespace corral::workspace {

// For `apply -p`.
struct PatchDialogue {
  struct Choice {
    char letter = 'n';
    std::string_view meaning;
  };

  DiffStyle style;
  std::function<void(std::string_view escaped)> show;
  // Gives one of the letters. Throws if no answer can come.
  std::function<char(const std::string& question, const std::vector<Choice>&)> ask;
};

struct Selection {
  std::vector<bool> chosen;            // in the order of the changes
  bool is_complete = true;             // nothing that was named is left for later
  std::vector<std::size_t> conflicts;  // those that are left
  std::vector<std::size_t> marked;
  // The files of which only some hunks are taken, with what the rest is a change to, if known.
  std::map<std::size_t, std::optional<std::string>> partial;
};

// Both may give a change another content.
void settle_conflicts(PendingChanges& pending, OnConflict way, Selection& selection);
void ask_about_each(PendingChanges& pending, const NamedPaths& named, const PatchDialogue& dialogue,
                    OnConflict way, Selection& selection);

}  // namespace corral::workspace
