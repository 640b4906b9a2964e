#include "workspace/guard/fields.h"

#include <charconv>

namespace corral::workspace {

FieldWriter& FieldWriter::text(std::string_view field) {
  bytes_.append(std::to_string(field.size())).append(":").append(field).append("\n");
  return *this;
}

FieldReader::FieldReader(std::string_view bytes, std::string_view format) : rest_(bytes) {
  if (text() != format) is_sound_ = false;
}

std::string FieldReader::text() {
  std::size_t length = 0;
  const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), length);
  rest_.remove_prefix(end - rest_.data());
  is_sound_ = is_sound_ && error == std::errc() && rest_.starts_with(':') &&
              length < rest_.size() - 1 && rest_[length + 1] == '\n';
  if (!is_sound_) return "";
  std::string field(rest_.substr(1, length));
  rest_.remove_prefix(length + 2);
  return field;
}

std::uint64_t FieldReader::number() {
  const std::string field = text();
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), value);
  if (error != std::errc() || end != field.data() + field.size()) is_sound_ = false;
  return value;
}

}  // namespace corral::workspace
