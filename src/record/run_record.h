#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "host/locations.h"
#include "record/event.h"
#include "record/format.h"
#include "record/ledger.h"
#include "record/notices.h"
#include "record/store.h"

namespace corral::record {

// Writes one run's record. While it exists `corral clean` leaves the private home alone, so it is
// made before the home is.
class RunRecord : public EventSink {
 public:
  // Past this many repeat lines, totals are written only at the end.
  static constexpr std::size_t kMaxRepeatLines = 20000;

  // Throws to refuse the launch.
  RunRecord(const host::Locations& locations, const std::vector<std::string>& command,
            const std::string& name = "");
  RunRecord(const RunRecord&) = delete;
  RunRecord& operator=(const RunRecord&) = delete;
  ~RunRecord() override;  // without finish(), the run is recorded as failed

  // Before any event. It is stored as it is given, so it must hold no variable's value and no
  // secret. Throws to refuse the launch.
  void add_policy(std::string effective_policy_json);

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] const StoredRun& stored() const { return claim_.stored; }

  // A new event is written at once. A repeat is only counted, until the next flush().
  void add(const Event& event) override;
  void flush();
  // The handler is told when there is first something to flush.
  void on_backlog(std::function<void()> handler) { on_backlog_ = std::move(handler); }

  void finish(const RunEnd& end);

  // Whole lines for standard error: what was blocked and the flag that allows each. Often empty.
  [[nodiscard]] std::string blocked_summary() const;

 private:
  void open_record(const host::Locations& locations, const std::vector<std::string>& command,
                   const std::string& name);
  void write_head(const std::string& line);
  bool write_new_tallies();
  bool write_repeats();
  bool append(const Json& line);

  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  ClaimedRun claim_;
  std::string id_;
  Ledger ledger_;

  std::size_t bytes_written_ = 0;
  std::size_t tallies_written_ = 0;
  std::size_t repeats_written_ = 0;
  std::set<std::uint64_t> backlog_;  // the tallies that have grown since they were written
  std::function<void()> on_backlog_;
  bool finished_ = false;
  bool has_failed_ = false;
  Notices notices_;
};

}  // namespace corral::record
