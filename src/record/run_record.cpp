#include "record/run_record.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "base/report.h"
#include "base/shortage.h"
#include "record/describe.h"
#include "record/names.h"
#include "record/scrub.h"

namespace corral::record {
namespace {

std::string timestamp_now() {
  return timestamp(std::chrono::system_clock::now());
}

Error unrecordable(const SystemError& cause) {
  const std::string reason = fmt::format("this run cannot be recorded: {}", cause.what());
  if (is_shortage(cause.code())) return Error(reason, cause.fixes());
  const std::string elsewhere = "XDG_STATE_HOME=/some/folder corral ...";
  if (cause.code() != ENOSPC && cause.code() != EDQUOT)
    return Error(reason, {{"to keep records elsewhere", elsewhere}});
  return Error(reason,
               {{"to make room", "corral clean --all"}, {"or keep records elsewhere", elsewhere}});
}

// Not parsed, to save the launch that time. Valid JSON has line ends only between its tokens.
std::string policy_line(std::string policy) {
  std::ranges::replace(policy, '\n', ' ');
  return R"({"type":"policy","policy":)" + (policy.empty() ? "null" : policy) + "}";
}

}  // namespace

RunRecord::RunRecord(const host::Locations& locations, const std::vector<std::string>& command,
                     const std::string& name) {
  try {
    open_record(locations, command, name);
  } catch (const SystemError& error) {
    throw unrecordable(error);
  }
}

void RunRecord::add_policy(std::string effective_policy_json) {
  try {
    write_head(policy_line(std::move(effective_policy_json)));
  } catch (const SystemError& error) {
    throw unrecordable(error);
  }
}

RunRecord::~RunRecord() {
  try {
    finish({kExitRefused, "failed"});
  } catch (const std::exception&) {
    return;  // out of memory: the record reads as interrupted
  }
}

void RunRecord::open_record(const host::Locations& locations,
                            const std::vector<std::string>& command, const std::string& name) {
  const Fd reserved = name.empty() ? Fd() : reserve_run_name(locations, name);
  const std::string time = timestamp_now();
  claim_ = claim_run(locations.project_state, time);
  id_ = claim_.stored.id();
  const RunStart start{id_, time, locations.project, locations.current, scrub(command), name};
  write_head(start_line(start).compact());
}

void RunRecord::write_head(const std::string& line) {
  const std::string head = line + "\n";
  if (!write_all(claim_.record.get(), head)) {
    const int code = errno;
    unlink(stored().record_path().c_str());
    throw SystemError("write " + stored().record_path(), code);
  }
  bytes_written_ += head.size();
}

void RunRecord::add(const Event& event) {
  if (finished_) return;
  const Tally& tally = ledger_.add(event, timestamp_now());
  if (tally.number > tallies_written_) {
    write_new_tallies();
  } else if (backlog_.insert(tally.number).second && backlog_.size() == 1 && on_backlog_) {
    on_backlog_();
  }
}

void RunRecord::flush() {
  if (write_new_tallies() && repeats_written_ < kMaxRepeatLines) write_repeats();
}

void RunRecord::finish(const RunEnd& end) {
  if (std::exchange(finished_, true)) return;
  const auto elapsed = std::chrono::steady_clock::now() - started_;
  // A record that lacks events gets no end, so that it cannot pass for a whole one.
  if (write_new_tallies() && write_repeats()) {
    append(
        end_line({end, timestamp_now(), std::chrono::floor<std::chrono::milliseconds>(elapsed)}));
  }
}

std::string RunRecord::blocked_summary() const {
  return describe_blocked(ledger_.tallies(), id_);
}

bool RunRecord::write_new_tallies() {
  for (; tallies_written_ < ledger_.tallies().size(); ++tallies_written_) {
    if (!append(event_line(ledger_.tallies()[tallies_written_]))) return false;
  }
  return true;
}

bool RunRecord::write_repeats() {
  for (; !backlog_.empty(); backlog_.erase(backlog_.begin()), ++repeats_written_) {
    if (!append(repeat_line(ledger_.tallies()[*backlog_.begin() - 1]))) return false;
  }
  return true;
}

// What fails to be written stays in the ledger, and is tried again with the next line.
bool RunRecord::append(const Json& line) {
  const std::string text = line.compact() + "\n";
  if (write_all(claim_.record.get(), text)) {
    bytes_written_ += text.size();
    return true;
  }
  const SystemError error("write the record of run " + id_, errno);
  // Should half a line stay, the reader names it and reads on.
  std::ignore = ftruncate(claim_.record.get(), static_cast<off_t>(bytes_written_));
  if (!std::exchange(has_failed_, true)) {
    notices_.say(Error(error.what(), {{"the run goes on",
                                       "its record catches up if there is room "
                                       "before it ends"}}));
  }
  return false;
}

}  // namespace corral::record
