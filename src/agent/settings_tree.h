#pragma once

// A settings file as a tree of values, whatever its format.
//
// A Word is a value without quotes, as written: a number, a truth value, a date, or any plain
// scalar of YAML. Comments are not kept.

#include <cstddef>
#include <string>
#include <string_view>

#include "agent/json_fields.h"
#include "policy/origin.h"
#include "protocol/value_tree.h"

namespace corral {

inline constexpr std::size_t kMaxSettingsValues = 2'000'000;

enum class SettingsFormat {
  Json,  // with comments and trailing commas, which several agents allow
  Toml,
  Yaml,
  Lines,  // NAME=VALUE or NAME: VALUE, as in a .env file
};

// By the name's ending, or else by whether the text starts as a JSON object does.
SettingsFormat settings_format(std::string_view name, std::string_view text);

// Throws an Error with the file and line. It quotes nothing, as the text may hold a credential.
ValueTree parse_settings(SettingsFormat format, std::string_view bytes, const Origin& file);

std::string write_settings(SettingsFormat format, const ValueTree& settings);

// Null if it is missing.
const ValueTree& setting_at(const ValueTree& settings, const FieldPath& path);

// Null removes the member.
void put_setting(ValueTree& settings, const FieldPath& path, ValueTree value);

// Objects are merged, and any other value of `top` replaces.
void overlay_settings(ValueTree& base, const ValueTree& top);

}  // namespace corral
