#include "supervise/limit_report.h"

#include <fmt/core.h>

namespace corral {
namespace {

struct LimitWords {
  std::string_view key;
  std::string_view flag;
  std::string_view meaning;
  std::string value;
  std::string doubled;
  Origin origin;
};

template <typename Value, typename Text>
LimitWords limit_words(std::string_view key, std::string_view flag, std::string_view meaning,
                       const std::optional<Setting<Value>>& limit, Text text) {
  const Setting<Value> setting = limit.value_or(Setting<Value>{});
  return {key, flag, meaning, text(setting.value), text(setting.value * 2), setting.origin};
}

LimitWords words_for(Limit limit, const Limits& limits) {
  const Resources& set = limits.resources;
  const auto count_text = [](std::uint64_t count) { return std::to_string(count); };
  switch (limit) {
    case Limit::Memory:
      return limit_words("memory", "--memory", "for all processes and temporary files", set.memory,
                         size_text);
    case Limit::Cpu:
      return limit_words("cpu", "--cpu", "of CPU time for all processes", set.cpu, time_text);
    case Limit::Pids:
      return limit_words("max_pids", "--max-pids", "processes and threads", set.max_pids,
                         count_text);
    case Limit::Fds:
      return limit_words("max_fds", "--max-fds", "open files in one process", set.max_fds,
                         count_text);
    case Limit::Disk:
      if (set.disk) {
        return limit_words("disk", "--disk",
                           "for temporary files, the private home and growth of writable paths",
                           set.disk, size_text);
      }
      return limit_words("disk", "--disk", "for temporary files",
                         std::optional(Setting<std::uint64_t>{limits.temporary_bytes, {}}),
                         size_text);
    case Limit::Timeout:
      break;
  }
  return limit_words("timeout", "--timeout", "from the start", set.timeout, time_text);
}

}  // namespace

Error explain_limit(const Outcome& outcome, const Limits& limits) {
  const Limit limit = outcome.limit.value_or(Limit::Timeout);
  const LimitWords words = words_for(limit, limits);
  const bool ended = outcome.kind == Outcome::Kind::OverLimit;
  const std::string file = words.origin.line > 0 ? words.origin.source : "corral.yaml";
  std::vector<Fix> fixes = {
      {"raise it for one run", fmt::format("{} {}", words.flag, words.doubled)},
      {"or in " + file, fmt::format("resources: {{{}: {}}}", words.key, words.doubled)}};
  return Error(
      fmt::format("the command {} its {} limit: {} {} ({})", ended ? "was stopped at" : "ran into",
                  words.key, words.value, words.meaning, words.origin.text()),
      std::move(fixes));
}

}  // namespace corral
