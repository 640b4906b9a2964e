#pragma once

// The small files that staging keeps for itself. Each begins with its version and ends with a
// checksum. They are not JSON, since a path need not be UTF-8.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/error.h"

namespace corral::workspace {

using TextMap = std::map<std::string, std::string>;

class StoredWriter : public ByteWriter {
 public:
  StoredWriter();
  void texts(const std::vector<std::string>& list);
  void pairs(const TextMap& map);
  [[nodiscard]] std::string with_checksum() const;
  // In one step, and on the disk before it returns.
  void save(const std::string& path) const;
};

class StoredReader {
 public:
  // Throws if the file is there but cannot be read, or a later corral wrote it.
  explicit StoredReader(const std::string& path);
  StoredReader(const StoredReader&) = delete;
  StoredReader& operator=(const StoredReader&) = delete;

  [[nodiscard]] bool exists() const { return content_.has_value(); }
  // Version 1 has no checksum, and lacks the last fields of a review and a journal.
  [[nodiscard]] bool is_version_1() const;
  ByteReader& bytes() { return bytes_; }
  std::string text() { return std::string(bytes_.sized()); }
  bool flag() { return bytes_.number<std::uint8_t>() != 0; }
  std::size_t count();  // of the items that follow
  std::vector<std::string> texts();
  TextMap pairs();
  void finish() const;  // throws if the file was not whole

 private:
  std::string path_;
  std::optional<std::string> content_;
  ByteReader bytes_{""};
};

// One command may come by a damaged file several times, and says so only the first.
void report_damage(const Error& damage);

}  // namespace corral::workspace
