#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "record/format.h"

namespace corral::record {

// Counts a run's events in bounded memory. Each kind and verdict has room of its own, so that a
// flood of denied lookups cannot hide an allowed connection.
class Ledger {
 public:
  static constexpr std::size_t kMaxTallies = 2000;
  static constexpr std::size_t kMaxTextBytes = std::size_t{512} * 1024;

  // Returns the tally that now counts the event.
  const Tally& add(const Event& event, const std::string& time);

  // By number.
  [[nodiscard]] const std::deque<Tally>& tallies() const { return tallies_; }

 private:
  struct ByEvent {
    bool operator()(const Tally* left, const Tally* right) const;
  };

  struct Used {
    std::size_t tallies = 0;
    std::size_t text_bytes = 0;
  };

  Tally& find_or_open(Tally wanted);
  bool take_room(const Event& event);

  std::deque<Tally> tallies_;
  std::set<Tally*, ByEvent> index_;
  std::map<std::pair<Event::Kind, bool>, Used> used_;
};

}  // namespace corral::record
