#pragma once

#include <string>
#include <string_view>

#include "plan/launch_spec.h"

namespace corral::sandbox {

// Within a run's folder: a file that its profile lets be read, and one that it does not.
inline constexpr std::string_view kRunMark = "r/mark";
inline constexpr std::string_view kRunDecoy = "decoy";

// What takes the place of a Linux sandbox's /tmp and /run/corral. It goes with this object.
class RunFolder {
 public:
  RunFolder();
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder() { remove(); }

  [[nodiscard]] const std::string& path() const { return path_; }  // free of links
  [[nodiscard]] std::string temporary() const;
  // Marks the run's denials in the system log.
  [[nodiscard]] std::string tag() const;

  // Writes the plan's files, makes the private home ready, and points the plan's environment and
  // start folder at both, since Seatbelt cannot show a folder at another path.
  void move_in(plan::LaunchSpec& spec) const;

  void remove() const noexcept;

 private:
  std::string path_;
};

}  // namespace corral::sandbox
