#pragma once

// Which presets the user lets a project's agents use, as kept in its state folder.

#include <map>
#include <string>

namespace corral::record {

using PresetAnswers = std::map<std::string, bool>;

// A file that is damaged or of another version allows nothing.
PresetAnswers read_preset_answers(const std::string& project_state);

void store_preset_answers(const std::string& project_state, const PresetAnswers& answers);

}  // namespace corral::record
