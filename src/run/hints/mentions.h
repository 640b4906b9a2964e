#pragma once

// What a command and its project seem to use, by the words in their text. The project is the
// sandbox's to write, so a word only ever chooses among names that corral knows already.

#include <set>
#include <string>
#include <vector>

#include "plan/plan.h"

namespace corral::run {

// The words of the command and of the scripts that it runs. A path counts as its last part.
std::set<std::string> words_of_job(const plan::Plan& plan);

// The host's variables that stayed out, though not on purpose.
std::set<std::string> stripped_variables(const plan::Plan& plan, const host::Environment& host);

// Those of `wanted` that the command or the project's files refer to.
std::vector<std::string> variables_in_use(const plan::Plan& plan, std::set<std::string> wanted);

}  // namespace corral::run
