#include "cli/manual/help.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/embedded.h"
#include "base/text.h"

namespace corral::cli {

std::span<const EmbeddedFile> example_lists();

namespace {

constexpr std::size_t kHelpColumn = 26;

// "corral export seatbelt [FLAGS]" gives "export seatbelt".
std::string fixed_words(std::string_view synopsis) {
  std::vector<std::string> words;
  for (const std::string_view word : split(synopsis.substr(synopsis.find(' ') + 1), ' ')) {
    if (word.find_first_not_of("abcdefghijklmnopqrstuvwxyz") != std::string_view::npos) break;
    words.emplace_back(word);
  }
  return join(words, " ");
}

std::string example_rows(const std::vector<Example>& examples) {
  std::string text;
  for (const Example& example : examples) {
    text += fmt::format("  # {}\n  {}\n", example.meaning, example.line);
  }
  return text.empty() ? "" : "\nExamples:\n" + text;
}

}  // namespace

std::vector<std::string> CommandHelp::choices() const {
  const std::string prefix = "corral " + name + " ";
  if (!synopsis.starts_with(prefix)) return {};
  const std::string_view rest = std::string_view(synopsis).substr(prefix.size());
  const std::string_view word = rest.substr(0, rest.find_first_of(" \n"));
  if (lowercase(word) != word || word.find_first_of("[-") != std::string_view::npos) return {};
  const std::vector<std::string_view> words = split(word, '|');
  return {words.begin(), words.end()};
}

std::vector<Example> examples_for(std::string_view synopsis) {
  const std::string heading = fmt::format("[{}]", fixed_words(synopsis));
  std::vector<Example> examples;
  bool wanted = false;
  for (const std::string_view line : split(example_lists().front().text, '\n')) {
    const std::size_t remark = line.rfind(" # ");
    if (line.starts_with('[')) {
      wanted = line == heading;
    } else if (wanted && remark != std::string_view::npos) {
      examples.push_back({trim(line.substr(0, remark)), line.substr(remark + 3)});
    }
  }
  return examples;
}

std::string help_text(const CommandHelp& help) {
  std::string text = fmt::format("{}\n\nUsage: {}\n\nFlags:\n", help.summary, help.synopsis);
  for (const FlagHelp& flag : help.flags) {
    const std::string names = flag.short_name + (flag.short_name.empty() ? "" : ",") + flag.name;
    text += fmt::format("  {:{}}{}\n", fmt::format("{} {} ", names, flag.value), kHelpColumn,
                        flag.meaning);
  }
  if (!help.footer.empty()) text.append("\n").append(help.footer);
  return text + example_rows(examples_for(help.synopsis));
}

}  // namespace corral::cli
