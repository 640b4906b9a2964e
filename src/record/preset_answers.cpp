#include "record/preset_answers.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "record/store.h"

namespace corral::record {
namespace {

constexpr std::string_view kAnswersHeader = "corral-presets 1\n";
constexpr std::size_t kMaxAnswersBytes = 65536;

}  // namespace

PresetAnswers read_preset_answers(const std::string& project_state) {
  const std::string text =
      read_file(join_path(project_state, kPresetAnswersFile), kMaxAnswersBytes).value_or("");
  PresetAnswers answers;
  if (!text.starts_with(kAnswersHeader)) return answers;
  for (const auto line : split(std::string_view(text).substr(kAnswersHeader.size()), '\n')) {
    const std::vector<std::string_view> words = split(line, ' ');
    if (words.size() == 2) answers[std::string(words[0])] = words[1] == "yes";
  }
  return answers;
}

void store_preset_answers(const std::string& project_state, const PresetAnswers& answers) {
  std::string text(kAnswersHeader);
  for (const auto& [name, yes] : answers) text += name + (yes ? " yes\n" : " no\n");
  replace_file(make_folders(project_state).get(), kPresetAnswersFile, text);
}

}  // namespace corral::record
