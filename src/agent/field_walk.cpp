#include "agent/field_walk.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

namespace corral {
namespace {

// The agents spell a few of these differently, but no name has two meanings.
constexpr auto kServerMembers = std::to_array<std::pair<std::string_view, FieldKind>>({
    {"command", FieldKind::Command},
    {"args", FieldKind::Command},
    {"headersHelper", FieldKind::Command},
    {"http_headers_helper", FieldKind::Command},
    {"env", FieldKind::Variables},
    {"environment", FieldKind::Variables},
    {"headers", FieldKind::Headers},
    {"http_headers", FieldKind::Headers},
    {"url", FieldKind::Url},
    {"httpUrl", FieldKind::Url},
    {"serverUrl", FieldKind::Url},
    {"bearer_token", FieldKind::Credential},
    {"bearer_token_env_var", FieldKind::Text},
    {"env_http_headers", FieldKind::Text},
    {"env_vars", FieldKind::Text},
    {"description", FieldKind::Text},
    {"tools", FieldKind::Text},
});

class FieldWalk {
 public:
  using Visit = std::function<void(const SettingsField&, ValueTree&)>;

  FieldWalk(std::span<const FieldRule> rules, const Visit& visit) : rules_(rules), visit_(visit) {}

  void walk(ValueTree& value, SettingsField field) {
    if (value.kind == ValueTree::Kind::Object) return walk_members(value, field);
    if (value.kind != ValueTree::Kind::List || is_command(value, field)) {
      if (field.kind == FieldKind::Server) field.kind = FieldKind::Unknown;
      if (!value.is_null()) visit_(field, value);
      return;
    }
    for (ValueTree& item : value.children) walk(item, field);
  }

 private:
  static bool is_command(const ValueTree& list, const SettingsField& field) {
    return field.kind == FieldKind::Command &&
           std::ranges::all_of(list.children,
                               [](const ValueTree& word) { return word.children.empty(); });
  }

  void walk_members(ValueTree& object, SettingsField around) {
    if (around.kind == FieldKind::Server) {
      around.server = around.name;
      around.is_disabled = object["disabled"].text == "true" || object["enabled"].text == "false";
      visit_(around, object);
    }
    for (ValueTree& member : object.children) {
      path_.emplace_back(member.key);
      walk(member, {kind_of_member(around.kind), member.key, around.server, around.is_disabled});
      path_.pop_back();
    }
  }

  [[nodiscard]] bool is_named_by(const FieldRule& rule) const {
    const std::size_t open = rule.path.front() == "**" ? 1 : 0;
    if (open > 0 ? rule.path.size() - 1 > path_.size() : rule.path.size() != path_.size()) {
      return false;
    }
    return std::equal(
        rule.path.rbegin(), rule.path.rend() - static_cast<std::ptrdiff_t>(open), path_.rbegin(),
        [](const std::string& part, std::string_view key) { return part == "*" || part == key; });
  }

  [[nodiscard]] FieldKind kind_of_member(FieldKind around) const {
    if (around == FieldKind::Server) {
      const auto* member = std::ranges::find(kServerMembers, path_.back(),
                                             &std::pair<std::string_view, FieldKind>::first);
      return member == kServerMembers.end() ? FieldKind::Unknown : member->second;
    }
    // The user names these, so a name says nothing of the schema.
    if (around == FieldKind::Variables || around == FieldKind::Headers) return around;
    FieldKind kind = around;
    for (const FieldRule& rule : rules_) {
      if (is_named_by(rule)) kind = rule.kind;
    }
    return kind;
  }

  std::span<const FieldRule> rules_;
  const Visit& visit_;
  std::vector<std::string_view> path_;
};

}  // namespace

void for_each_field(ValueTree& settings, std::span<const FieldRule> rules,
                    const std::function<void(const SettingsField&, ValueTree&)>& visit) {
  FieldWalk(rules, visit).walk(settings, {});
}

}  // namespace corral
