#pragma once

// A record in words for a terminal. Whatever the record holds, the result is only text.

#include <deque>
#include <string>
#include <string_view>

#include "record/format.h"
#include "record/reader.h"

namespace corral::record {

// The reason for a denied lookup that neither the summary nor `learn` mentions.
inline constexpr const char* kNeedlessLookup = "the program asks by itself, and works without";

// These end in a line end, unless they are empty.
std::string describe_start(const RunStart& start);
std::string describe_tally(const Tally& tally);
std::string describe_end(const RunLog& log);
std::string describe_briefly(const RunLog& log);  // a row of `corral log --list`
std::string describe_blocked(const std::deque<Tally>& tallies, std::string_view run_id);

std::string describe_command(const RunStart& start);
std::string in_units(std::uint64_t bytes);
std::string in_units(std::chrono::milliseconds time);
std::string time_since(const std::string& time);  // of a timestamp()

}  // namespace corral::record
