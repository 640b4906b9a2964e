#pragma once

// What the user has trusted for a project: the paths and whole content of its policy and bases.

#include <cstddef>
#include <string>
#include <vector>

#include "host/locations.h"
#include "policy/layer.h"

namespace corral::host {

// Replaces what was trusted for this project before.
void record_trust(const Locations& locations, const std::vector<policy::PolicyText>& files);

// A record that is missing, damaged or of another version trusts nothing. What was trusted in one
// work tree of a repository is trusted in the others, if its content is the same there.
class TrustRecord {
 public:
  explicit TrustRecord(const Locations& locations);

  [[nodiscard]] bool exists() const { return exists_; }

  // Files are asked about in the order in which they were recorded.
  bool next_is(const policy::PolicyText& file);

 private:
  struct Candidate {
    std::string project;
    std::string stored;
    std::size_t position = 0;
  };

  std::string project_;
  std::vector<Candidate> candidates_;  // those that have matched so far
  bool exists_ = false;
};

// The paths of the files that are trusted, for any project.
std::vector<std::string> list_trusted_files(const Locations& locations);

}  // namespace corral::host
