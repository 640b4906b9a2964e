#pragma once

// A sweep that is owed. While a live run goes on, it holds a lock on a file under sweeps/ in the
// state folder that says all that its sweep needs. One that nobody holds is a killed run's.

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "plan/guard.h"
#include "record/store.h"
#include "workspace/guard/file_state.h"
#include "workspace/guard/result.h"

namespace corral::workspace {

struct OwedSweep {
  record::StoredRun run;
  FileMoment start = 0;
  plan::GuardSpec plan;
  std::set<std::string> covers;  // what its command cannot write, while their folders stay in place
};

std::string encode_owed(const record::StoredRun& run, FileMoment start, const plan::GuardSpec& plan,
                        const std::set<std::string>& covers = {});
std::optional<OwedSweep> decode_owed(std::string_view bytes);  // nothing if it is damaged

class PendingSweep {
 public:
  // Throws to refuse the launch.
  PendingSweep(const std::string& state, const record::StoredRun& run, const plan::GuardSpec& plan);

  [[nodiscard]] FileMoment start() const { return start_; }
  // The start of the project's oldest run that is not yet swept.
  [[nodiscard]] FileMoment oldest_start() const { return oldest_start_; }

  // Whether another run that has not been swept can write there.
  [[nodiscard]] bool is_shared(const std::string& path) const;
  // The same, but for a run that has a private copy of that very file or folder.
  [[nodiscard]] bool is_open_to_others(const std::string& path) const;

  void update(const plan::GuardSpec& plan, const std::set<std::string>& covers);
  void settle();

 private:
  record::StoredRun run_;
  std::string path_;
  Fd file_;
  FileMoment start_ = 0;
  FileMoment oldest_start_ = 0;
};

// Whether a run that has not been swept can write there. `but` names a note to pass over.
bool has_unswept_run(const std::string& state, const std::string& path, std::string_view but = "");

struct LateSweep {
  std::string run;  // its id
  GuardResult result;
};

// For every project.
std::vector<LateSweep> sweep_after_killed_runs(const host::Locations& locations);

}  // namespace corral::workspace
