#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "record/format.h"
#include "record/store.h"

namespace corral::record {

// What a record says so far.
struct RunLog {
  RunStart start;
  Json policy;
  std::map<std::uint64_t, Tally> tallies;
  std::optional<Ending> ending;
  bool live = false;
  std::size_t damaged_lines = 0;
  std::string first_damage;  // "FILE:LINE: what is wrong"

  // The ending's, or else "running" or "interrupted".
  [[nodiscard]] std::string outcome() const;
};

// Reads a record, which may still be growing. A damaged line is counted and passed over.
class RecordReader {
 public:
  static constexpr std::size_t kMaxBytes = std::size_t{64} << 20;

  explicit RecordReader(const StoredRun& run);

  // Reads what is new, and returns the numbers of the tallies that changed. Throws if the file
  // cannot be read, is too large, or is in a later format.
  std::set<std::uint64_t> read_more();

  [[nodiscard]] const RunLog& log() const { return log_; }

 private:
  void read_line(std::string_view text, std::set<std::uint64_t>& changed);
  void take(const Json& line, std::set<std::uint64_t>& changed);

  std::string path_;
  Fd file_;
  std::size_t offset_ = 0;
  std::size_t line_number_ = 0;
  RunLog log_;
};

}  // namespace corral::record
