#pragma once

// The guard's stored format. Paths and contents hold any bytes, so each field is "LENGTH:BYTES\n".
// The first names the format and its version.

#include <cstdint>
#include <string>
#include <string_view>

namespace corral::workspace {

class FieldWriter {
 public:
  explicit FieldWriter(std::string_view format) { text(format); }

  FieldWriter& text(std::string_view field);
  FieldWriter& number(std::uint64_t field) { return text(std::to_string(field)); }
  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

// Once it has met another format, damage or the end, it is not sound and gives empty fields.
class FieldReader {
 public:
  FieldReader(std::string_view bytes, std::string_view format);

  std::string text();
  std::uint64_t number();
  [[nodiscard]] bool is_sound() const { return is_sound_; }
  [[nodiscard]] bool has_more() const { return is_sound_ && !rest_.empty(); }

 private:
  std::string_view rest_;
  bool is_sound_ = true;
};

}  // namespace corral::workspace
