#include "record/format.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"

namespace corral::record {
namespace {

constexpr auto kKindNames =
    std::to_array<std::string_view>({"lookup", "connection", "request", "limit", "rule", "guard",
                                     "package", "file", "exec", "hint", "bridge"});

struct TextField {
  std::string_view key;
  std::string Event::*member;
};

constexpr std::array<TextField, 7> kTextFields = {{{"host", &Event::host},
                                                   {"method", &Event::method},
                                                   {"path", &Event::path},
                                                   {"rule", &Event::rule},
                                                   {"reason", &Event::reason},
                                                   {"fix", &Event::fix},
                                                   {"package", &Event::package}}};

std::string text_field(const Json& line, std::string_view key) {
  std::optional<std::string> text = line[key].text();
  if (!text) throw Error(fmt::format("\"{}\" is not text", key));
  return std::move(*text);
}

template <typename Number>
Number number_field(const Json& line, std::string_view key) {
  const std::optional<std::uint64_t> number = line[key].whole_number();
  if (!number || !std::in_range<Number>(*number)) {
    throw Error(fmt::format("\"{}\" is not a number in its range", key));
  }
  return static_cast<Number>(*number);
}

void set_totals(Json& line, const Totals& totals) {
  line.set("count", totals.count)
      .set("bytes_sent", totals.bytes_sent)
      .set("bytes_received", totals.bytes_received)
      .set("last_time", totals.last_time);
}

}  // namespace

// Not by gmtime, which reads the time zone's file first.
std::string timestamp(std::chrono::system_clock::time_point time) {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(std::chrono::floor<std::chrono::microseconds>(time - day));
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}Z", int{date.year()},
                     unsigned{date.month()}, unsigned{date.day()}, clock.hours().count(),
                     clock.minutes().count(), clock.seconds().count(), clock.subseconds().count());
}

std::string_view kind_name(Event::Kind kind) {
  return kKindNames.at(static_cast<std::size_t>(kind));
}

std::optional<Event::Kind> parse_kind(std::string_view name) {
  const auto* const found = std::ranges::find(kKindNames, name);
  if (found == kKindNames.end()) return std::nullopt;
  return static_cast<Event::Kind>(found - kKindNames.begin());
}

Json start_line(const RunStart& start) {
  Json line = Json::object({{"type", "run"},
                            {"version", kRecordVersion},
                            {"id", start.id},
                            {"time", start.time},
                            {"project", start.project},
                            {"folder", start.folder},
                            {"command", start.command}});
  if (!start.name.empty()) line.set("name", start.name);
  return line;
}

RunStart parse_start(const Json& line) {
  RunStart start{text_field(line, "id"), text_field(line, "time"), text_field(line, "project"),
                 text_field(line, "folder")};
  for (const Json& word : line["command"].items()) {
    start.command.push_back(word.text().value_or(""));
  }
  start.name = line["name"].text().value_or("");
  return start;
}

Json event_line(const Tally& tally) {
  const Event& event = tally.event;
  Json line = Json::object({{"type", kind_name(event.kind)},
                            {"event", tally.number},
                            {"time", tally.time},
                            {"allowed", event.allowed}});
  for (const auto& [key, member] : kTextFields) {
    if (!(event.*member).empty()) line.set(key, event.*member);
  }
  if (event.port != 0) line.set("port", event.port);
  if (tally.overflow) line.set("overflow", true);
  set_totals(line, tally.totals);
  return line;
}

Tally parse_event(const Json& line, Event::Kind kind) {
  Event event{kind, line["allowed"].is_true()};
  for (const auto& [key, member] : kTextFields) event.*member = line[key].text().value_or("");
  if (line["port"].whole_number()) event.port = number_field<std::uint16_t>(line, "port");
  return {number_field<std::uint64_t>(line, "event"), text_field(line, "time"), std::move(event),
          line["overflow"].is_true(), parse_totals(line)};
}

Json repeat_line(const Tally& tally) {
  Json line = Json::object({{"type", "repeat"}, {"event", tally.number}});
  set_totals(line, tally.totals);
  return line;
}

Totals parse_totals(const Json& line) {
  return {number_field<std::uint64_t>(line, "count"),
          number_field<std::uint64_t>(line, "bytes_sent"),
          number_field<std::uint64_t>(line, "bytes_received"), text_field(line, "last_time")};
}

Json end_line(const Ending& ending) {
  const RunEnd& run = ending.run;
  Json line = Json::object({{"type", "end"},
                            {"time", ending.time},
                            {"outcome", run.outcome},
                            {"exit_status", run.exit_status},
                            {"elapsed_ms", ending.elapsed.count()},
                            {"cpu_ms", run.cpu.count()},
                            {"peak_memory", run.peak_memory},
                            {"peak_processes", run.peak_processes}});
  if (!run.limit.empty()) line.set("limit", run.limit);
  return line;
}

Ending parse_end(const Json& line) {
  using std::chrono::milliseconds;
  RunEnd run{number_field<int>(line, "exit_status"),
             text_field(line, "outcome"),
             line["limit"].text().value_or(""),
             milliseconds(number_field<std::int64_t>(line, "cpu_ms")),
             number_field<std::uint64_t>(line, "peak_memory"),
             number_field<std::uint32_t>(line, "peak_processes")};
  return {std::move(run), text_field(line, "time"),
          milliseconds(number_field<std::int64_t>(line, "elapsed_ms"))};
}

}  // namespace corral::record
