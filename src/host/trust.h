#pragma once

// What the user has trusted for a project: the paths and whole content of its policy and bases.

#include <cstddef>
#include <string>
#include <vector>

#include "host/places.h"
#include "policy/layer.h"

namespace corral {

// Replaces what was trusted for this project before.
void record_trust(const Places& places, const std::vector<PolicyText>& files);

// A record that is missing, damaged or of another version trusts nothing. What was trusted in one
// work tree of a repository is trusted in the others, if its content is the same there.
class TrustRecord {
 public:
  explicit TrustRecord(const Places& places);

  [[nodiscard]] bool exists() const { return exists_; }

  // Files are asked about in the order in which they were recorded.
  bool next_is(const PolicyText& file);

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
std::vector<std::string> list_trusted_files(const Places& places);

}  // namespace corral
