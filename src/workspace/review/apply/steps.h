#pragma once

// One step of a journal. What is new is made beside its place and renamed into it, and what it
// replaces stays beside it until the end. So rolling back takes only renames, and no free space.

#include <cstddef>
#include <map>
#include <string>

#include "workspace/review/apply/journal.h"

namespace corral::workspace {

class StepRunner {
 public:
  explicit StepRunner(const Journal& journal) : journal_(journal) {}

  void carry_out(std::size_t index);
  // These two may be repeated, and `roll_back` takes a step that was begun or never was.
  void roll_back(std::size_t index);
  void tidy(std::size_t index);

  // After a kill: makes read-only again the folders that a step had opened.
  void close_folders(bool is_carried_out);

  int root(const JournalStep& step);
  void sync();

 private:
  struct Site {
    WritableFolder folder;
    std::string name;
    std::string fresh;
    std::string aside;
  };

  Site site_of(std::size_t index);
  bool make_link(const JournalStep& step, const Site& site);
  [[nodiscard]] std::string temporary_prefix() const;
  [[nodiscard]] bool holds_only_temporaries(const Site& site) const;

  const Journal& journal_;
  std::map<std::string, Fd> roots_;
  std::map<std::uint64_t, const JournalStep*> first_of_group_;
};

}  // namespace corral::workspace
