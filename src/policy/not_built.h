#pragma once

// Names that are reserved for features which this version lacks. Each function throws for one.

#include <string_view>

#include "policy/document.h"

namespace corral {

// Lets a value through that asks for nothing, such as `sudo: false`.
void refuse_unbuilt_setting(const YamlNode& entry);

// For "--flag" or the name of a command.
void refuse_unbuilt_word(std::string_view word);

// The keys that have no value that works.
Names unbuilt_keys();

}  // namespace corral
