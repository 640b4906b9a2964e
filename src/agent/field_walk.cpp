#include "agent/field_walk.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

namespace corral::agent {
namespace {

// The agents spell a few of these differently, but no name has two meanings.
constexpr auto kServerMembers = std::to_array<std::pair<std::string_view, policy::FieldKind>>({
    {"command", policy::FieldKind::Command},
    {"args", policy::FieldKind::Command},
    {"headersHelper", policy::FieldKind::Command},
    {"http_headers_helper", policy::FieldKind::Command},
    {"env", policy::FieldKind::Variables},
    {"environment", policy::FieldKind::Variables},
    {"headers", policy::FieldKind::Headers},
    {"http_headers", policy::FieldKind::Headers},
    {"url", policy::FieldKind::Url},
    {"httpUrl", policy::FieldKind::Url},
    {"serverUrl", policy::FieldKind::Url},
    {"bearer_token", policy::FieldKind::Credential},
    {"bearer_token_env_var", policy::FieldKind::Text},
    {"env_http_headers", policy::FieldKind::Text},
    {"env_vars", policy::FieldKind::Text},
    {"description", policy::FieldKind::Text},
    {"tools", policy::FieldKind::Text},
});

class FieldWalk {
 public:
  using Visit = std::function<void(const SettingsField&, protocol::ValueTree&)>;

  FieldWalk(std::span<const policy::FieldRule> rules, const Visit& visit)
      : rules_(rules), visit_(visit) {}

  void walk(protocol::ValueTree& value, SettingsField field) {
    if (value.kind == protocol::ValueTree::Kind::Object) return walk_members(value, field);
    if (value.kind != protocol::ValueTree::Kind::List || is_command(value, field)) {
      if (field.kind == policy::FieldKind::Server) field.kind = policy::FieldKind::Unknown;
      if (!value.is_null()) visit_(field, value);
      return;
    }
    for (protocol::ValueTree& item : value.children) walk(item, field);
  }

 private:
  static bool is_command(const protocol::ValueTree& list, const SettingsField& field) {
    return field.kind == policy::FieldKind::Command &&
           std::ranges::all_of(list.children, [](const protocol::ValueTree& word) {
             return word.children.empty();
           });
  }

  void walk_members(protocol::ValueTree& object, SettingsField around) {
    if (around.kind == policy::FieldKind::Server) {
      around.server = around.name;
      around.is_disabled = object["disabled"].text == "true" || object["enabled"].text == "false";
      visit_(around, object);
    }
    for (protocol::ValueTree& member : object.children) {
      path_.emplace_back(member.key);
      // As in {"name": "DB_PASSWORD", "value": "..."}.
      const bool is_pair = member.key == "value" && !object["name"].text.empty();
      const std::string& name = is_pair ? object["name"].text : member.key;
      walk(member, {kind_of_member(around.kind), name, around.server, around.is_disabled});
      path_.pop_back();
    }
  }

  [[nodiscard]] bool is_named_by(const policy::FieldRule& rule) const {
    const std::size_t open = rule.path.front() == "**" ? 1 : 0;
    if (open > 0 ? rule.path.size() - 1 > path_.size() : rule.path.size() != path_.size()) {
      return false;
    }
    return std::equal(
        rule.path.rbegin(), rule.path.rend() - static_cast<std::ptrdiff_t>(open), path_.rbegin(),
        [](const std::string& part, std::string_view key) { return part == "*" || part == key; });
  }

  [[nodiscard]] policy::FieldKind kind_of_member(policy::FieldKind around) const {
    if (around == policy::FieldKind::Server) {
      const auto* member = std::ranges::find(
          kServerMembers, path_.back(), &std::pair<std::string_view, policy::FieldKind>::first);
      return member == kServerMembers.end() ? policy::FieldKind::Unknown : member->second;
    }
    // The user names these, so a name says nothing of the schema.
    if (around == policy::FieldKind::Variables || around == policy::FieldKind::Headers)
      return around;
    policy::FieldKind kind = around;
    for (const policy::FieldRule& rule : rules_) {
      if (is_named_by(rule)) kind = rule.kind;
    }
    return kind;
  }

  std::span<const policy::FieldRule> rules_;
  const Visit& visit_;
  std::vector<std::string_view> path_;
};

}  // namespace

void for_each_field(protocol::ValueTree& settings, std::span<const policy::FieldRule> rules,
                    const std::function<void(const SettingsField&, protocol::ValueTree&)>& visit) {
  FieldWalk(rules, visit).walk(settings, {});
}

}  // namespace corral::agent
