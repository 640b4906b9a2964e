#pragma once

// What the name of a setting, variable, header or flag says about its value.

#include <string_view>

namespace corral::agent {

enum class NameKind {
  Identifier,  // PROJECT_ID, --rev: the value may look random, and is no secret
  Endpoint,    // BASE_URL: so may the parts of its path
  Plain,
  Doubtful,    // OPENAI_KEY, --auth: the value decides
  Credential,  // GITHUB_TOKEN, --password
};

NameKind judge_name(std::string_view name);

// Nothing, a path, a reference to a variable or a vault, a placeholder, or a word such as "true".
bool holds_no_secret(std::string_view value);

// Whether the name gives the value away as a credential.
bool is_named_credential(NameKind name, std::string_view value);

// A long run of letters and digits.
bool looks_random(std::string_view word);

}  // namespace corral::agent
