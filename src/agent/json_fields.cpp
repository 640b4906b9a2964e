#include "agent/json_fields.h"

#include "base/text.h"

namespace corral::agent {

FieldPath field_path(std::string_view dotted) {
  const std::vector<std::string_view> names = split(dotted, '.');
  return {names.begin(), names.end()};
}

Json field_at(const Json& document, const FieldPath& path) {
  if (path.empty()) return {};
  Json value = document[path.front()];
  for (std::size_t index = 1; index < path.size(); ++index) value = value[path[index]];
  return value;
}

std::string text_at(const Json& document, std::string_view dotted) {
  return field_at(document, field_path(dotted)).text().value_or("");
}

void put_field(Json& document, const FieldPath& path, Json value) {
  if (path.empty() || (value.is_null() && field_at(document, path).is_null())) return;
  if (!document.is_object()) document = Json::object();
  if (path.size() > 1) {
    Json inner = document[path.front()];
    put_field(inner, {path.begin() + 1, path.end()}, std::move(value));
    document.set(path.front(), std::move(inner));
  } else if (value.is_null()) {
    document.erase(path.front());
  } else {
    document.set(path.front(), std::move(value));
  }
}

Json overlaid(Json base, const Json& top) {
  if (!base.is_object() || !top.is_object()) return top;
  for (const std::string& key : top.keys()) base.set(key, overlaid(base[key], top[key]));
  return base;
}

}  // namespace corral::agent
