#pragma once

// One step of a journal. What is new is made beside its place and renamed into it, and what it
// replaces stays beside it until the end. So rolling back takes only renames, and no free space.

#include <cstddef>
#include <map>
#include <string>

#include "workspace/apply/journal.h"

namespace corral {

class StepRunner {
 public:
  explicit StepRunner(const Journal& journal) : journal_(journal) {}

  void carry_out(std::size_t index);
  // These two may be repeated, and `roll_back` takes a step that was begun or never was.
  void roll_back(std::size_t index);
  void tidy(std::size_t index);

  int root(const JournalStep& step);
  void sync();

 private:
  struct Site {
    Fd folder;
    std::string name;
    std::string fresh;
    std::string aside;
  };

  Site site_of(std::size_t index);
  [[nodiscard]] std::string temporary_prefix() const;
  [[nodiscard]] bool holds_only_temporaries(const Site& site) const;

  const Journal& journal_;
  std::map<std::string, Fd> roots_;
};

}  // namespace corral
