#pragma once

// One file that may hold secrets, and what the command can be shown in its place.

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "plan/plan.h"
#include "workspace/scan/file_roles.h"

namespace corral::workspace {

// A larger file is denied, and not copied.
inline constexpr std::size_t kMaxMaskedBytes = 1 << 20;

struct SecretFile {
  std::string path;
  FileRole role = FileRole::Other;
  std::optional<std::string> content;    // nothing if it cannot be read, or is too large
  std::vector<std::string> credentials;  // those that it spells out
  std::optional<std::string> masked;     // nothing if no part of it can be shown
  int error = 0;                         // why it has no content

  // Reads it, through no link.
  static SecretFile at(const std::string& path, FileRole role);

  [[nodiscard]] bool is_harmless() const { return content && masked == content; }
  [[nodiscard]] bool is_repositorys_config() const;

  // Whether git's version of it, or of the other files, has every one of its credentials.
  [[nodiscard]] bool is_known_from(const std::map<std::string, std::string>& tracked) const;

  // The masked text, or else a denial.
  [[nodiscard]] plan::Mount cover() const;
};

}  // namespace corral::workspace
