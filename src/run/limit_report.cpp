#include "run/limit_report.h"

#include <fmt/format.h>

#include "base/text.h"

namespace corral::run {
namespace {

struct LimitWords {
  std::string_view key;
  std::string_view flag;
  std::string_view meaning;
  std::string value;
  std::string doubled;
  policy::Origin origin;
};

template <typename Value, typename Text>
LimitWords limit_words(std::string_view key, std::string_view flag, std::string_view meaning,
                       const std::optional<policy::Setting<Value>>& limit, Text text) {
  const policy::Setting<Value> setting = limit.value_or(policy::Setting<Value>{});
  return {key, flag, meaning, text(setting.value), text(setting.value * 2), setting.origin};
}

LimitWords words_for(sandbox::Limit limit, const plan::Limits& limits) {
  const policy::Resources& set = limits.resources;
  const auto count_text = [](std::uint64_t count) { return std::to_string(count); };
  switch (limit) {
    case sandbox::Limit::Memory:
      return limit_words("memory", "--memory", "for all processes and temporary files", set.memory,
                         plan::size_text);
    case sandbox::Limit::Cpu:
      return limit_words("cpu", "--cpu", "of CPU time for all processes", set.cpu, plan::time_text);
    case sandbox::Limit::Pids:
      return limit_words("max_pids", "--max-pids", "processes and threads", set.max_pids,
                         count_text);
    case sandbox::Limit::Fds:
      return limit_words("max_fds", "--max-fds", "open files in one process", set.max_fds,
                         count_text);
    case sandbox::Limit::Disk:
      if (set.disk) {
        return limit_words("disk", "--disk",
                           "for temporary files, the private home and growth of writable paths",
                           set.disk, plan::size_text);
      }
      return limit_words("disk", "--disk", "for temporary files",
                         std::optional(policy::Setting<std::uint64_t>{limits.temporary_bytes, {}}),
                         plan::size_text);
    case sandbox::Limit::Timeout:
      break;
  }
  return limit_words("timeout", "--timeout", "from the start", set.timeout, plan::time_text);
}

Error explain_reserve(const sandbox::LowDisk& low, const plan::Limits& limits) {
  const auto& asked = limits.resources.disk_reserve;
  std::string text = fmt::format(
      "the command was stopped at its disk reserve: it must leave {} free on the disk of {} ({})",
      low.lacks_files ? fmt::format("{} inodes", low.reserve) : plan::size_text(low.reserve),
      low.path.data(), (asked && !low.lacks_files ? asked->origin : policy::Origin{}).text());
  if (low.released > 0) {
    text += fmt::format("; {} that it had preallocated and not written is free again",
                        plan::size_text(low.released));
  }
  return Error(text, {{"see what is free",
                       (low.lacks_files ? "df -i " : "df -h ") + shell_quote(low.path.data())},
                      {"or let it fill the disk", "--disk-reserve 0"}});
}

}  // namespace

Error explain_limit(const sandbox::Outcome& outcome, const plan::Limits& limits) {
  const sandbox::Limit limit = outcome.limit.value_or(sandbox::Limit::Timeout);
  if (limit == sandbox::Limit::Disk && outcome.low_disk)
    return explain_reserve(*outcome.low_disk, limits);
  const LimitWords words = words_for(limit, limits);
  const bool ended = outcome.kind == sandbox::Outcome::Kind::OverLimit;
  const std::string file = words.origin.line > 0 ? words.origin.source : "corral.yaml";
  std::vector<Fix> fixes = {
      {"raise it for one run", fmt::format("{} {}", words.flag, words.doubled)},
      {"or in " + file, fmt::format("resources: {{{}: {}}}", words.key, words.doubled)}};
  return Error(
      fmt::format("the command {} its {} limit: {} {} ({})", ended ? "was stopped at" : "ran into",
                  words.key, words.value, words.meaning, words.origin.text()),
      std::move(fixes));
}

}  // namespace corral::run
