#include "agent/endpoints/user_settings.h"

#include <algorithm>

#include "agent/arguments.h"
#include "agent/project_settings.h"
#include "agent/settings_tree.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"

namespace corral::agent {
namespace {

Json with_texts(const protocol::ValueTree& value) {
  const bool is_list = value.kind == protocol::ValueTree::Kind::List;
  if (!is_list && value.kind != protocol::ValueTree::Kind::Object) {
    return value.is_null() ? Json() : Json(value.text);
  }
  Json all = is_list ? Json::array() : Json::object();
  for (const protocol::ValueTree& child : value.children) {
    is_list ? all.push(with_texts(child)) : all.set(child.key, with_texts(child));
  }
  return all;
}

}  // namespace

Json settings_as_json(const std::string& name, std::string_view text,
                      const host::Locations& locations) {
  try {
    return with_texts(parse_settings_at(name, locations, text, {}));
  } catch (const Error&) {
    return {};  // the survey of the agent's files reports it
  }
}

UserValue SettingsSource::at(const FieldPath& field) const {
  const Json value = is_doubtful ? Json() : field_at(document, field);
  if (value.is_null() || value.is_object()) return {};
  const std::string text = value.text().value_or(value.compact());
  return {std::string(trim(text)), origin, path, field};
}

std::vector<std::string> SettingsSource::keys_at(const FieldPath& field) const {
  if (is_doubtful) return {};
  return (field.empty() ? document : field_at(document, field)).keys();
}

UserValue first_value(const std::vector<SettingsSource>& files, const FieldPath& field) {
  for (const SettingsSource& file : files) {
    if (UserValue value = file.at(field)) return value;
  }
  return {};
}

UserSettings::UserSettings(const policy::AgentProfile& profile, const host::Locations& locations,
                           const host::Environment& host, std::vector<std::string> once_writable,
                           std::vector<std::string> arguments)
    : locations_(locations),
      home_(profile, locations, host, once_writable),
      writable_(std::move(once_writable)),
      arguments_(std::move(arguments)) {
  if (!is_within(locations.home, locations.project)) writable_.push_back(locations.project);
  arguments_.erase(std::ranges::find(arguments_, "--"), arguments_.end());
  for (const auto& [name, value] : host) {
    variables_[name] = {
        .text = std::string(trim(value)),
        .origin = {policy::Origin::Layer::Agent, "$" + name, 0, profile.origin.rank},
        .variable = name};
  }
}

void UserSettings::add_policy_variables(const policy::AgentProfile& profile,
                                        const policy::EnvPolicy& env) {
  for (const auto& [name, value] : profile.set) variables_[name] = {value, profile.origin};
  for (const auto& [name, setting] : env.set) {
    if (setting.origin.layer != policy::Origin::Layer::Project) {
      variables_[name] = {setting.value, setting.origin};
    }
  }
}

void UserSettings::add_variables(const SettingsSource& file, const FieldPath& table, Rank rank) {
  for (const std::string& name : file.keys_at(table)) {
    FieldPath field = table;
    field.push_back(name);
    if (rank == Rank::OverEnvironment || !variables_.contains(name)) {
      variables_[name] = file.at(field);
    }
  }
}

SettingsSource UserSettings::parse_file(const std::string& path) const {
  const std::optional<std::string> text = read_text(path);
  return {path,
          {policy::Origin::Layer::Agent, abbreviate(path, locations_.home), 0, 1},
          text ? settings_as_json(path, *text, locations_) : Json()};
}

// In its usual place the guard protects it, wherever a link leads.
SettingsSource UserSettings::home_file(std::string_view path) const {
  return home_.is_moved(path) ? named_file(home_.locate(path)) : parse_file(home_.locate(path));
}

SettingsSource UserSettings::named_file(const std::string& path) const {
  SettingsSource file = parse_file(absolute(path));
  file.is_doubtful = !file.document.is_null() && could_be_written(file.path);
  return file;
}

std::optional<std::string> UserSettings::read_text(const std::string& path) const {
  return home_.read(resolve(path));
}

std::string UserSettings::absolute(std::string_view path) const {
  if (path.starts_with("~/")) return normalise(join_path(locations_.home, path.substr(2)));
  return normalise(path.starts_with('/') ? std::string(path) : join_path(locations_.current, path));
}

bool UserSettings::could_be_written(const std::string& path) const {
  const std::string real = resolve(path).path;
  return std::ranges::any_of(writable_,
                             [&](const std::string& folder) { return is_within(real, folder); });
}

UserValue UserSettings::variable(const std::string& name) const {
  const auto found = variables_.find(name);
  return found == variables_.end() ? UserValue{} : found->second;
}

UserValue UserSettings::first_variable(const policy::Names& names) const {
  for (const std::string_view name : names) {
    if (UserValue value = variable(std::string(name))) return value;
  }
  return {};
}

bool UserSettings::is_on(const std::string& name) const {
  const std::string text = lowercase(variable(name).text);
  return text == "1" || text == "true" || text == "yes" || text == "on";
}

std::vector<std::string> UserSettings::flag_values(const policy::Names& spellings) const {
  std::vector<std::string> values;
  for (FlagValue& flag : find_flag_values(arguments_, spellings)) {
    values.push_back(std::move(flag.value));
  }
  return values;
}

bool UserSettings::has_flag(std::string_view name) const {
  return std::ranges::count(arguments_, name) > 0;
}

}  // namespace corral::agent
