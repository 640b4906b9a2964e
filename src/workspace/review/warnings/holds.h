#pragma once

// Which changes are applied only when they are named.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace corral::workspace {

struct Hold {
  enum class Kind : std::uint8_t {
    Guarded,
    InstallScript,
    Workflow,
    OutwardLink,
    Masked,
    Ignored,
    Repository
  };

  Kind kind = Kind::Guarded;
  std::string root;  // naming this, or a path under it, is naming the file

  // So many files that they are shown as one line.
  [[nodiscard]] bool folds() const { return kind >= Kind::Ignored; }
  [[nodiscard]] std::string_view word() const;  // for JSON
  [[nodiscard]] std::string_view text() const;
};

// One side of a change. Content is fetched only where it matters, and is nothing if it is too long.
struct FileVersion {
  bool exists = false;
  bool is_link = false;
  bool is_executable = false;
  std::function<std::optional<std::string>()> content;
};

class HoldRules {
 public:
  // `guarded` adds paths to those that are guarded by name.
  HoldRules(std::string project, std::vector<std::string> guarded)
      : project_(std::move(project)), guarded_(std::move(guarded)) {}

  // `ignored_root` is empty unless git ignores the path.
  [[nodiscard]] std::optional<Hold> judge(const std::string& path, const FileVersion& before,
                                          const FileVersion& after,
                                          const std::string& ignored_root) const;

 private:
  [[nodiscard]] std::optional<Hold> judge_name(const std::string& path) const;
  [[nodiscard]] std::optional<Hold> judge_link(const std::string& path,
                                               const std::string& target) const;

  std::string project_;
  std::vector<std::string> guarded_;
};

// The topmost `.git` on the path, in any spelling that a file system may take for it, or nothing.
std::string repository_around(const std::string& path);

// The entries of profiles/flagged.list of one kind.
std::vector<std::string_view> flagged_entries(std::string_view kind);

}  // namespace corral::workspace
