#include "editor/link.h"

#include <algorithm>

namespace corral::editor {

std::string Report::encode() const {
  std::string bytes(1, static_cast<char>(kind));
  for (const std::string* field : {&method, &path, &reason}) {
    bytes.append(field->substr(0, std::min(field->find('\0'), kMaxReportField))).push_back('\0');
  }
  return bytes;
}

std::optional<Report> Report::decode(std::string_view bytes) {
  if (bytes.empty() || static_cast<Kind>(bytes.front()) > Kind::Failed) return std::nullopt;
  Report decoded{static_cast<Kind>(bytes.front())};
  bytes.remove_prefix(1);
  for (std::string* field : {&decoded.method, &decoded.path, &decoded.reason}) {
    const std::size_t end = bytes.find('\0');
    if (end > kMaxReportField) return std::nullopt;
    *field = bytes.substr(0, end);
    bytes.remove_prefix(end + 1);
  }
  return bytes.empty() ? std::optional(decoded) : std::nullopt;
}

}  // namespace corral::editor
