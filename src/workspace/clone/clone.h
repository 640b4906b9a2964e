#pragma once

// The clones that --repo makes. Each has a slot, REPOSITORY-N, and a repository's runs take the
// lowest free one, so they find the same private home again.
//
//   STATE-clones/SLOT/NAME   the clone: a project like any other
//   STATE/clones.v1/SLOT     corral's note of it, locked by whoever uses the clone

#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "host/locations.h"
#include "policy/repository.h"

namespace corral::workspace {

class Clone {
 public:
  // The clone that an earlier run left for these branches, else an empty folder. Throws.
  static Clone claim(const host::Locations& locations, const policy::RepositoryName& repository,
                     const std::vector<std::string>& branches);

  // Those that no run is using.
  static std::vector<Clone> claim_idle(const host::Locations& locations);

  Clone(Clone&&) noexcept = default;
  Clone& operator=(Clone&&) noexcept = default;
  ~Clone();  // takes away a folder that has stayed empty

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const std::string& started_from() const { return note_.started_from; }
  [[nodiscard]] bool may_hold_work() const;
  [[nodiscard]] bool is_in_use() const;  // by a run that was started in it

  void begin_cloning();
  void begin_work();  // from here on only remove() deletes it
  void remove();

 private:
  struct Note {
    std::string branches;
    std::string started_from;
    bool is_cloning = false;
  };

  Clone(const host::Locations& locations, const std::string& slot, Fd lock);
  static std::optional<Clone> lock(const host::Locations& locations, const std::string& slot);
  void write_note();

  host::Locations locations_;
  std::string slot_folder_;
  std::string path_;
  Fd lock_;
  Note note_;
};

}  // namespace corral::workspace
