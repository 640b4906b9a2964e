#include "record/reader.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "base/error.h"

namespace corral::record {

std::string RunLog::outcome() const {
  if (ending) return ending->run.outcome;
  return live ? "running" : "interrupted";
}

RecordReader::RecordReader(const StoredRun& run)
    : path_(run.record_path()),
      file_(check(open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC), "open",
                  path_)) {
  log_.start.id = run.id();
}

std::set<std::uint64_t> RecordReader::read_more() {
  // Asked first: a run that ends in between is then not taken for an interrupted one.
  log_.live = is_held_by_a_run(file_.get());
  check(lseek(file_.get(), static_cast<off_t>(offset_), SEEK_SET), "read", path_);
  const std::optional<std::string> text = read_all(file_.get(), kMaxBytes - offset_);
  if (!text) throw_errno("read", path_);

  std::set<std::uint64_t> changed;
  std::string_view rest = *text;
  // A last line with no end is still being written, or its writer was killed.
  for (std::size_t end = rest.find('\n'); end != std::string_view::npos; end = rest.find('\n')) {
    read_line(rest.substr(0, end), changed);
    rest.remove_prefix(end + 1);
    offset_ += end + 1;
  }
  if (offset_ == 0 && !rest.empty() && !log_.live) read_line(rest, changed);
  return changed;
}

void RecordReader::read_line(std::string_view text, std::set<std::uint64_t>& changed) {
  const Json line = Json::parse(text).value_or(Json());
  const std::uint64_t version =
      ++line_number_ == 1 ? line["version"].whole_number().value_or(0) : 0;
  if (version > kRecordVersion) {
    throw Error(fmt::format("{}:1: the record is in format {}, and this corral reads {}", path_,
                            version, kRecordVersion),
                {{"to read it", "use the corral that wrote it, or a later one"}});
  }
  try {
    if (line_number_ > 1) return take(line, changed);
    if (version == 0) throw Error("this is not the first line of a record");
    log_.start = parse_start(line);
  } catch (const Error& error) {
    if (++log_.damaged_lines > 1) return;
    log_.first_damage = fmt::format("{}:{}: {}", path_, line_number_, error.what());
  }
}

// A type that is not known here is passed over: a later corral may add some.
void RecordReader::take(const Json& line, std::set<std::uint64_t>& changed) {
  const std::optional<std::string> type = line["type"].text();
  if (!type) throw Error("this is not a JSON object with a type");
  if (type == "policy") {
    log_.policy = line["policy"];
  } else if (type == "end") {
    log_.ending = parse_end(line);
  } else if (type == "repeat") {
    const auto found = log_.tallies.find(line["event"].whole_number().value_or(0));
    if (found == log_.tallies.end()) return;  // its first line was damaged, or of an unknown type
    found->second.totals = parse_totals(line);
    changed.insert(found->first);
  } else if (const std::optional<Event::Kind> kind = parse_kind(*type)) {
    const Tally tally = parse_event(line, *kind);
    log_.tallies[tally.number] = tally;
    changed.insert(tally.number);
  }
}

}  // namespace corral::record
