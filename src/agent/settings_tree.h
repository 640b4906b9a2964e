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

namespace corral::agent {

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
protocol::ValueTree parse_settings(SettingsFormat format, std::string_view bytes,
                                   const policy::Origin& file);

std::string write_settings(SettingsFormat format, const protocol::ValueTree& settings);

// Null if it is missing.
const protocol::ValueTree& setting_at(const protocol::ValueTree& settings, const FieldPath& path);

// Null removes the member.
void put_setting(protocol::ValueTree& settings, const FieldPath& path, protocol::ValueTree value);

// Objects are merged, and any other value of `top` replaces.
void overlay_settings(protocol::ValueTree& base, const protocol::ValueTree& top);

}  // namespace corral::agent
