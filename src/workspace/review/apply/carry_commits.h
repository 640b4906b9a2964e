#pragma once

#include <string>
#include <vector>

#include "workspace/review/apply/journal.h"
#include "workspace/review/stage/pending.h"

namespace corral::workspace {

// An apply, while it is being put together.
struct ApplyDraft {
  std::vector<JournalStep> steps;
  TextMap ledger;
  std::vector<std::string> lines;  // for the user, once it has happened
  std::vector<std::string> refs;   // as describe_amount() takes them
  bool leaves_something = false;
  std::string head;  // as in a Journal
};

// Adds the steps that bring commits across: all of them if `named` is all, and otherwise those on
// a side branch whose last held path is being named. Git's files are written as git would write
// them, so that they take part in the transaction.
void carry_commits(PendingChanges& pending, const NamedPaths& named, ApplyDraft& draft);

}  // namespace corral::workspace
