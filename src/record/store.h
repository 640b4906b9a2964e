#pragma once

// Where records lie, and who may remove them. In a project's state folder:
//
//   runs/TIME-ID.jsonl   a record; its run holds an exclusive lock on it
//   runs/TIME-ID.cast    its output, under `audit`
//   logins/AGENT.json    a login that was made from inside
//   conversations/       how much of each conversation has crossed to or from the host
//   runs/TIME-ID.out     the last output of a detached run
//   runs/TIME-ID.taken/  guarded files as they were taken off the host, which may be the user's
//   TIME-ID.sock         a live run's control socket
//   TIME-ID.bridge/      what a live run's bridges need
//   presets              which presets the user lets agents use
//   home/                the private home
//
// Every run also holds a shared lock on the folder itself. Locks end with their process, so a
// killed run is never taken for a live one.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "host/locations.h"

namespace corral::record {

// In the project's state: what runs left beside a project in /tmp.
inline constexpr const char* kBesideFolder = "beside";

inline constexpr std::size_t kKeptRecords = 100;
inline constexpr const char* kPresetAnswersFile = "presets";
inline constexpr const char* kConversationsFolder = "conversations";

struct StoredRun {
  std::string project_state;
  std::string name;  // TIME-ID, so that names sort by age

  [[nodiscard]] std::string id() const;
  [[nodiscard]] std::string record_path() const;
  [[nodiscard]] std::string recording_path() const;
  [[nodiscard]] std::string output_path() const;
  [[nodiscard]] std::string taken_folder() const;
  [[nodiscard]] std::string bridge_folder() const;
  [[nodiscard]] std::string socket_name() const;  // within `project_state`
  [[nodiscard]] bool is_live() const;
};

// An empty record, which counts as live until this is dropped.
struct ClaimedRun {
  StoredRun stored;
  Fd project;
  Fd record;
};

// `time` is a timestamp(). It also clears what killed runs left and, now and then, old records.
ClaimedRun claim_run(const std::string& project_state, std::string_view time);

bool is_run_id(std::string_view word);
bool is_held_by_a_run(int record);

// Oldest first.
std::vector<StoredRun> list_runs(const std::string& project_state);

// The state folder of every project.
std::vector<std::string> list_projects(const host::Locations& locations);

// Of every project, oldest first.
std::vector<StoredRun> list_all_runs(const host::Locations& locations);

// The run with that id or name, of any project, or with neither this project's latest. Throws if
// there is none.
StoredRun find_run(const host::Locations& locations, std::string_view id);

// Removes all but the newest `keep` records, and never a live run's. Returns how many went.
std::size_t remove_old_records(const std::string& project_state, std::size_t keep);

bool has_private_home(const std::string& project_state);

struct Cleaned {
  std::size_t records = 0;
  bool home = false;
  bool in_use = false;  // a live run kept its record and the home
};

// Removes the records, the private home if asked, and then the folder if nothing is left in it.
Cleaned clean_project(const std::string& project_state, bool with_home);

}  // namespace corral::record
