#pragma once

// Reading the user's own settings, some of which a sandbox may once have been able to write.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "host/facts.h"
#include "policy/policy.h"

namespace corral::agent {

struct SetupFile {
  std::string path;  // as it was asked for
  std::string text;
  bool was_writable = false;  // then it chooses no grant, and no variable is read for it
};

class UserFiles {
 public:
  // The arguments must outlive it. A file that the policy denies is not read.
  UserFiles(const host::Locations& locations, const host::Environment& environment,
            const std::vector<std::string>& once_writable, const policy::Policy& policy);

  [[nodiscard]] const host::Locations& locations() const { return locations_; }
  [[nodiscard]] const host::Environment& environment() const { return environment_; }

  [[nodiscard]] std::string variable(const std::string& name) const;  // empty if it is not set

  // The variable's value if that is an absolute path, or else `fallback` within the home.
  [[nodiscard]] std::string path_or(const std::string& name, std::string_view fallback) const;

  // A path under $XDG_CONFIG_HOME.
  [[nodiscard]] std::string in_config(std::string_view relative) const;

  // A launch asks about dozens of files in the home, and one listing of it rules most of them out.
  [[nodiscard]] bool exists(const std::string& path) const;

  // Nothing if it is missing, or cannot come along; left_behind() then says why.
  std::optional<SetupFile> read(const std::string& path);

  void leave_behind(std::string what, std::string fix = {});
  [[nodiscard]] const std::vector<host::LeftBehind>& left_behind() const { return left_behind_; }

  [[nodiscard]] std::string shown(std::string_view path) const;  // with "~" for the home

 private:
  const host::Locations& locations_;
  const host::Environment& environment_;
  const std::vector<std::string>& once_writable_;
  const policy::Policy& policy_;
  std::optional<std::vector<FolderEntry>> home_entries_;
  std::vector<host::LeftBehind> left_behind_;
};

}  // namespace corral::agent
