#include "record/describe.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <set>

#include "base/text.h"
#include "base/utc_time.h"
#include "record/scrub.h"

namespace corral::record {
namespace {

constexpr std::uint16_t kSshPort = 22;
constexpr std::size_t kSummaryRows = 5;
constexpr std::size_t kSummaryColumn = 48;
constexpr std::size_t kBriefCommandBytes = 80;

// The sandbox chose this text. With spaces and punctuation as \xNN it stays one word, which cannot
// pose as a flag beside it and does nothing if it is pasted along with one.
std::string as_one_word(std::string_view text) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=@:,./%~";
  std::string word;
  for (const char letter : text) {
    if (kPlain.find(letter) != std::string_view::npos && !(word.empty() && letter == '-')) {
      word += letter;
    } else {
      word += fmt::format("\\x{:02x}", static_cast<unsigned char>(letter));
    }
  }
  return word;
}

std::string target_of(const Event& event) {
  if (event.kind == Event::Kind::Package) return as_one_word(event.package);
  std::string target = as_one_word(event.host);
  if (event.port != 0) {
    if (target.find(':') != std::string::npos) target = "[" + target + "]";
    target += fmt::format(":{}", event.port);
  }
  if (!event.method.empty()) target = as_one_word(event.method) + " " + target;
  return target + as_one_word(event.path);
}

// A reason may quote the name, so beside a name that is not plain it is not shown.
std::string reason_of(const Event& event) {
  if (event.host.empty() || is_plain_host(event.host)) return printable(event.reason);
  return "not a host name";
}

std::optional<std::time_t> parse_timestamp(const std::string& time) {
  const std::optional<UtcTime> utc = parse_utc(time);
  if (!utc) return std::nullopt;
  return utc->time.time_since_epoch().count();
}

std::string in_local_time(const std::string& time, const char* format) {
  const std::optional<std::time_t> seconds = parse_timestamp(time);
  std::tm parts{};
  if (!seconds || localtime_r(&*seconds, &parts) == nullptr) return "?";
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, &parts)};
}

std::string outcome_in_words(const RunLog& log) {
  if (!log.ending) return log.outcome();
  const RunEnd& end = log.ending->run;
  return fmt::format("{} ({})", printable(end.outcome), end.exit_status);
}

std::string_view verdict_of(const Event& event) {
  if (event.kind == Event::Kind::Limit) return "reached";
  if (event.kind == Event::Kind::Package) return "fetched";
  if (event.kind == Event::Kind::Hint) return "noted";
  if (event.kind == Event::Kind::Rule) return event.allowed ? "added" : "refused";
  return event.allowed ? "allowed" : "denied";
}

bool is_network_denial(const Event& event) {
  return !event.allowed && event.kind != Event::Kind::File && event.kind <= Event::Kind::Request;
}

std::string name_in_brackets(const RunStart& start) {
  return start.name.empty() ? "" : " (" + printable(start.name) + ")";
}

std::string shortened(std::string text, std::size_t limit) {
  return text.size() > limit ? text.substr(0, limit - 3) + "..." : std::move(text);
}

}  // namespace

std::string in_units(std::uint64_t bytes) {
  constexpr std::array<std::string_view, 4> kUnits = {"KB", "MB", "GB", "TB"};
  if (bytes < 1024) return fmt::format("{} B", bytes);
  double amount = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return fmt::format("{:.1f} {}", amount, kUnits[unit]);
}

std::string in_units(std::chrono::milliseconds time) {
  const std::int64_t seconds = time.count() / 1000;
  if (seconds < 1) return fmt::format("{} ms", time.count());
  if (seconds < 60) return fmt::format("{}.{} s", seconds, time.count() % 1000 / 100);
  if (seconds < 3600) return fmt::format("{} min {} s", seconds / 60, seconds % 60);
  return fmt::format("{} h {} min", seconds / 3600, seconds / 60 % 60);
}

std::string time_since(const std::string& time) {
  const std::optional<std::time_t> then = parse_timestamp(time);
  return then ? in_units(std::chrono::seconds(std::time(nullptr) - *then)) : "?";
}

std::string describe_command(const RunStart& start) {
  std::vector<std::string> words;
  words.reserve(start.command.size());
  for (const std::string& word : start.command) words.push_back(shell_quote(word));
  return printable(shortened(join(words, " "), kBriefCommandBytes));
}

std::string describe_start(const RunStart& start) {
  return fmt::format("run {}{}: {}\nstarted {} in {}\n", printable(start.id),
                     name_in_brackets(start), describe_command(start),
                     in_local_time(start.time, "%F %T %Z"), printable(start.folder));
}

std::string describe_tally(const Tally& tally) {
  const Event& event = tally.event;
  const Totals& totals = tally.totals;
  std::vector<std::string> parts = {tally.overflow ? "others, past the cap" : target_of(event),
                                    reason_of(event)};
  if (!event.rule.empty()) parts.push_back("rule: " + printable(event.rule));
  if (totals.count > 1) parts.push_back(fmt::format("{} times", totals.count));
  if (totals.bytes_sent > 0 || totals.bytes_received > 0) {
    parts.push_back(fmt::format("sent {}, received {}", in_units(totals.bytes_sent),
                                in_units(totals.bytes_received)));
  }
  if (is_safe_to_paste(event.fix)) parts.push_back("to allow: " + event.fix);
  std::erase(parts, "");
  return fmt::format("{}  {:7}  {:10}  {}\n", in_local_time(tally.time, "%T"), verdict_of(event),
                     kind_name(event.kind), join(parts, "  "));
}

std::string describe_end(const RunLog& log) {
  if (!log.ending) {
    return log.live ? "running\n" : "interrupted: corral was killed, or could not write the end\n";
  }
  const RunEnd& end = log.ending->run;
  std::string text = outcome_in_words(log) + " after " + in_units(log.ending->elapsed);
  if (!end.limit.empty()) text += ", at its " + printable(end.limit) + " limit";
  text += "; CPU " + in_units(end.cpu);
  if (end.peak_memory > 0) text += ", peak memory " + in_units(end.peak_memory);
  if (end.peak_processes > 0) text += fmt::format(", peak processes {}", end.peak_processes);
  return text + "\n";
}

std::string describe_briefly(const RunLog& log) {
  return fmt::format("{}  {:19}  {:16}  {}{}\n", printable(log.start.id),
                     in_local_time(log.start.time, "%F %T"),
                     log.damaged_lines > 0 ? "damaged" : outcome_in_words(log),
                     describe_command(log.start), name_in_brackets(log.start));
}

std::string describe_blocked(const std::deque<Tally>& tallies, std::string_view run_id) {
  struct Row {
    std::string target;
    std::string advice;
  };
  std::vector<Row> rows;
  std::set<std::string> seen;
  bool overflowed = false;
  for (const Tally& tally : tallies) {
    const Event& event = tally.event;
    if (!is_network_denial(event) || event.reason == kNeedlessLookup) continue;
    overflowed |= tally.overflow;
    const bool has_fix = is_safe_to_paste(event.fix);
    // One row for each flag. Where there is none, for each host and each reason to refuse a
    // request.
    const std::string reason = event.kind == Event::Kind::Request ? event.reason : "";
    const std::string key = has_fix ? event.fix : " " + event.host + " " + reason;
    if (tally.overflow || !seen.insert(key).second) continue;
    const char* for_git = event.port == kSshPort ? "; for git with your keys: --git-ssh" : "";
    rows.push_back({shortened(target_of(event), kSummaryColumn),
                    has_fix ? "to allow: " + event.fix + for_git : reason_of(event)});
  }
  if (rows.empty()) return "";

  const std::size_t hidden = rows.size() - std::min(rows.size(), kSummaryRows);
  rows.resize(rows.size() - hidden);
  std::size_t width = 0;
  for (const Row& row : rows) width = std::max(width, row.target.size());
  std::string text = fmt::format("corral: blocked in this run (corral log {} --denied):\n", run_id);
  for (const Row& row : rows) text += fmt::format("  {:{}}  {}\n", row.target, width, row.advice);
  if (hidden > 0) text += fmt::format("  and {}{} more\n", overflowed ? "over " : "", hidden);
  return text;
}

}  // namespace corral::record
