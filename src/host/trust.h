#pragma once

// What the user has trusted for a project: the paths and whole content of its policy and bases.

#include <cstddef>
#include <string>
#include <vector>

#include "plan/places.h"
#include "policy/layer.h"

namespace corral {

// Replaces what was trusted for this project before.
void record_trust(const Places& places, const std::vector<PolicyText>& files);

// A record that is missing, damaged or of another version trusts nothing.
class TrustRecord {
 public:
  explicit TrustRecord(const Places& places);

  [[nodiscard]] bool exists() const { return !stored_.empty(); }

  // Files are asked about in the order in which they were recorded.
  bool next_is(const PolicyText& file);

 private:
  std::string stored_;
  std::size_t position_ = 0;
};

// The paths of the files that are trusted, for any project.
std::vector<std::string> list_trusted_files(const Places& places);

}  // namespace corral
