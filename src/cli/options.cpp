#include "cli/options.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "cli/manual/help.h"

namespace corral::cli {
namespace {

bool looks_like_flag(std::string_view word) {
  return word.size() > 1 && word.starts_with('-') && word != "--";
}

const policy::FlagSpec* find_flag(const std::vector<policy::FlagSpec>& flags,
                                  std::string_view name) {
  const auto found = std::ranges::find_if(flags, [&](const policy::FlagSpec& flag) {
    return std::ranges::count(split(flag.name, ','), name) > 0;
  });
  return found == flags.end() ? nullptr : &*found;
}

std::string_view long_name(const policy::FlagSpec& flag) {
  return split(flag.name, ',').back();
}

bool takes_value(const std::vector<policy::FlagSpec>& flags, std::string_view word) {
  const policy::FlagSpec* flag = find_flag(flags, word);
  return flag != nullptr && !flag->value.empty();
}

Fix usage_fix(const CommandUsage& usage) {
  return {"usage", std::string(usage.synopsis.substr(0, usage.synopsis.find('\n')))};
}

// Strict on purpose: `--env=` must not take the next word, nor `--gpu=no` count as a switch.
policy::Flag read_flag(const CommandUsage& usage, std::string_view word, const std::string* next) {
  const std::string_view name = word.substr(0, word.find('='));
  const policy::FlagSpec* flag = find_flag(usage.flags, name);
  if (flag == nullptr) {
    policy::Names known = {"--help"};
    for (const policy::FlagSpec& other : usage.flags) known.push_back(long_name(other));
    throw Error("unknown flag " + policy::in_quotes(name),
                {policy::suggest(name, known), usage_fix(usage)});
  }
  const bool joined = name != word;
  if (flag->value.empty()) {
    if (joined) throw Error(fmt::format("{} takes no value", name), {usage_fix(usage)});
  } else if (joined ? word.size() == name.size() + 1
                    : next == nullptr || next->empty() || next->starts_with("--")) {
    throw Error(fmt::format("{} needs a value", name),
                {{"write", fmt::format("{} {}", name, flag->value)}});
  }
  if (flag->value.empty()) return {std::string(long_name(*flag)), "true"};
  return {std::string(long_name(*flag)),
          joined ? std::string(word.substr(name.size() + 1)) : *next};
}

CommandHelp help_of(const CommandUsage& usage) {
  CommandHelp help{std::string(usage.synopsis),
                   std::string(usage.summary),
                   {{"-h", "--help", "", "Show this help"}},
                   usage.takes_command,
                   usage.footer};
  for (const policy::FlagSpec& flag : usage.flags) {
    const std::vector<std::string_view> names = split(flag.name, ',');
    help.flags.push_back({std::string(names.size() > 1 ? names.front() : ""),
                          std::string(names.back()), std::string(flag.value),
                          std::string(flag.help)});
  }
  return help;
}

}  // namespace

bool Arguments::has(std::string_view flag) const {
  return value(flag).has_value();
}

std::optional<std::string> Arguments::value(std::string_view flag) const {
  const auto found = std::ranges::find(flags.rbegin(), flags.rend(), flag, &policy::Flag::name);
  return found == flags.rend() ? std::nullopt : std::optional(found->value);
}

std::size_t skip_flags(const std::vector<policy::FlagSpec>& flags, const Words& words) {
  std::size_t at = 0;
  while (at < words.size() && looks_like_flag(words[at]))
    at += takes_value(flags, words[at]) ? 2 : 1;
  return std::min(at, words.size());
}

Arguments parse_arguments(const CommandUsage& usage, const Words& words) {
  Arguments arguments;
  bool flags_ended = false;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
    if (!flags_ended && word == "--") {
      flags_ended = true;
    } else if (flags_ended || !looks_like_flag(word)) {
      arguments.operands.push_back(word);
      flags_ended = flags_ended || usage.takes_command;
    } else if (word == "-h" || word == "--help") {
      throw HelpRequest(help_of(usage));
    } else {
      arguments.flags.push_back(
          read_flag(usage, word, at + 1 < words.size() ? &words[at + 1] : nullptr));
      if (takes_value(usage.flags, word)) ++at;
    }
  }
  if (!usage.takes_command && arguments.operands.size() > usage.max_operands) {
    throw Error("unexpected argument " + policy::in_quotes(arguments.operands[usage.max_operands]),
                {usage_fix(usage)});
  }
  return arguments;
}

}  // namespace corral::cli
