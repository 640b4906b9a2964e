#pragma once

// What the parts of one run's guard share. One thread at a time uses it.

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "workspace/guard/approvals.h"
#include "workspace/guard/classifier.h"
#include "workspace/guard/idle.h"
#include "workspace/guard/run_folder.h"

namespace corral::workspace {

struct GuardState {
  GuardState(const plan::GuardSpec& plan, host::Locations where, const record::StoredRun& run,
             FileMoment start);

  void add_problem(std::string text);

  // Takes what is known now for what was there before the run.
  void note_repositories();

  // Takes the new paths of the roots that the host has renamed, and gives the moves.
  std::vector<FolderMove> follow_moves();

  host::Locations locations;
  GuardScope scope;
  KnownFiles known;
  Baseline baseline;
  History history{locations, scope};
  Approvals approvals{locations, known, history};
  Holder holder;
  GuardFolder folder;
  IdlePeriods idle;

  // Whether another live run can write there. Its doings would pass for the host's.
  std::function<bool(const std::string& path)> is_shared = [](const std::string&) { return false; };
  // The same for a covered path, of which that run may have a private copy too.
  std::function<bool(const std::string& path)> is_open_to_others = is_shared;
  // Asks to hear of changes in a folder, on behalf of the private copy with that name.
  std::function<void(int folder, const std::string& name)> watch = [](int, const std::string&) {};

  std::set<std::string> earlier_repositories;  // work trees that were known at the launch
  std::vector<FolderMove> moves;
  std::vector<std::string> problems;
  std::vector<std::string> removed;  // covered files that the command removed
  std::vector<std::string> removed_repositories;
  std::vector<std::string> read_only;  // too large for a private copy
  std::vector<HeldFile> newly_held;    // held, though the user may have written them
  // Taken for the host's, though the command could reach them for a moment. With what they had.
  std::map<std::string, std::optional<FileBody>> exposed;
  std::map<std::string, std::vector<git::GitSetting>> saved_settings;  // new in each covered config
};

}  // namespace corral::workspace
