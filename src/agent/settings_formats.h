#pragma once

// The formats behind settings_tree.h. Each has a source file of its own, as the libraries are slow
// to compile.

#include <cstddef>
#include <string>
#include <string_view>

#include "policy/origin.h"
#include "protocol/value_tree.h"

namespace corral::agent {

// These take UTF-8 with no byte order mark.
protocol::ValueTree parse_json_settings(std::string_view text, const policy::Origin& file);
protocol::ValueTree parse_toml_settings(std::string_view text, const policy::Origin& file);
protocol::ValueTree parse_yaml_settings(std::string_view text, const policy::Origin& file);
protocol::ValueTree parse_line_settings(std::string_view text, const policy::Origin& file);

// With no indent, on one line and with no line end.
std::string write_json_settings(const protocol::ValueTree& settings, bool indented);
std::string write_toml_settings(const protocol::ValueTree& settings);
std::string write_yaml_settings(const protocol::ValueTree& settings);
std::string write_line_settings(const protocol::ValueTree& settings);

Error settings_fault(policy::Origin file, std::size_t line, std::string_view fault);
Error settings_too_large(const policy::Origin& file, std::size_t line);

}  // namespace corral::agent
