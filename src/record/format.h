#pragma once

// The lines of a record, as docs/runs.md describes them.

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "record/event.h"

namespace corral::record {

inline constexpr std::uint64_t kRecordVersion = 1;

struct RunStart {
  std::string id;
  std::string time;
  std::string project;
  std::string folder;
  std::vector<std::string> command;
  std::string name;  // from --name
};

struct RunEnd {
  int exit_status = 0;
  std::string outcome;  // exited, killed, over-limit or failed
  std::string limit;    // the one that the run hit, if any
  std::chrono::milliseconds cpu{};
  std::uint64_t peak_memory = 0;
  std::uint32_t peak_processes = 0;
};

struct Ending {
  RunEnd run;
  std::string time;
  std::chrono::milliseconds elapsed{};
};

struct Totals {
  std::uint64_t count = 0;
  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;
  std::string last_time;
};

// All the events that differ only in time and bytes.
struct Tally {
  std::uint64_t number = 0;  // from 1, in order of first sight
  std::string time;
  Event event;
  bool overflow = false;  // stands for all of its kind and verdict that were past the cap
  Totals totals;
};

// RFC 3339 in UTC: 2026-01-31T09:05:00.123456Z.
std::string timestamp(std::chrono::system_clock::time_point time);

std::string_view kind_name(Event::Kind kind);

Json start_line(const RunStart& start);
Json event_line(const Tally& tally);
Json repeat_line(const Tally& tally);
Json end_line(const Ending& ending);

// Each throws an Error that names the field that is missing or of the wrong type.
RunStart parse_start(const Json& line);
Tally parse_event(const Json& line, Event::Kind kind);
Totals parse_totals(const Json& line);
Ending parse_end(const Json& line);
std::optional<Event::Kind> parse_kind(std::string_view name);

}  // namespace corral::record
