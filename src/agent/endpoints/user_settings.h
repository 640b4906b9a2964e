#pragma once

// What the user's own environment, settings and arguments say. A project's files say nothing here.

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/agent_home.h"
#include "agent/json_fields.h"
#include "policy/suggest.h"

namespace corral::agent {

// In place of a path, for settings that are given as an argument.
inline constexpr const char* kInlineSettings = "--settings";

// One value, and where it stands. Empty text means that it is not set.
struct UserValue {
  std::string text;
  policy::Origin origin;
  std::string file;  // absolute; empty for a variable or an argument
  FieldPath field;
  std::string variable;  // its name, if it is from the environment

  explicit operator bool() const { return !text.empty(); }
};

struct SettingsSource {
  std::string path;
  policy::Origin origin;
  Json document;             // null if it is missing or cannot be parsed
  bool is_doubtful = false;  // a sandbox could have written it, so at() finds nothing

  [[nodiscard]] UserValue at(const FieldPath& field) const;
  [[nodiscard]] std::vector<std::string> keys_at(const FieldPath& field) const;
};

// Null if it cannot be parsed. The name tells the format. Numbers and truth values become text.
Json settings_as_json(const std::string& name, std::string_view text,
                      const host::Locations& locations = {});

// In the first of the files that has the field.
UserValue first_value(const std::vector<SettingsSource>& files, const FieldPath& field);

class UserSettings {
 public:
  UserSettings(const policy::AgentProfile& profile, const host::Locations& locations,
               const host::Environment& host, std::vector<std::string> once_writable,
               std::vector<std::string> arguments);

  // What the user's config, flags and own profile set. A project's policy does not count.
  void add_policy_variables(const policy::AgentProfile& profile, const policy::EnvPolicy& env);

  enum class Rank { OverEnvironment, UnderEnvironment };
  void add_variables(const SettingsSource& file, const FieldPath& table, Rank rank);

  [[nodiscard]] SettingsSource home_file(std::string_view path) const;
  [[nodiscard]] SettingsSource named_file(const std::string& path) const;
  [[nodiscard]] std::optional<std::string> read_text(const std::string& path) const;
  // From "~/x" or a path that starts at the current folder.
  [[nodiscard]] std::string absolute(std::string_view path) const;
  [[nodiscard]] bool could_be_written(const std::string& path) const;

  [[nodiscard]] UserValue variable(const std::string& name) const;
  [[nodiscard]] UserValue first_variable(const policy::Names& names) const;
  [[nodiscard]] bool is_on(const std::string& name) const;
  [[nodiscard]] const std::map<std::string, UserValue>& variables() const { return variables_; }

  // The values of one of the agent's flags, in order, from "--flag VALUE" and "--flag=VALUE".
  [[nodiscard]] std::vector<std::string> flag_values(const policy::Names& spellings) const;
  [[nodiscard]] bool has_flag(std::string_view name) const;

  [[nodiscard]] const host::Locations& locations() const { return locations_; }
  [[nodiscard]] const AgentHome& home() const { return home_; }

 private:
  [[nodiscard]] SettingsSource parse_file(const std::string& path) const;

  const host::Locations& locations_;
  AgentHome home_;
  std::vector<std::string> writable_;
  std::vector<std::string> arguments_;
  std::map<std::string, UserValue> variables_;
};

}  // namespace corral::agent
