#pragma once

// A run's folder for its bridges, beside its record:
//
//   files/     read-only inside: the stubs, git's settings and the user's images
//   socket     where the stubs connect
//   private/   never shown

#include <string>
#include <string_view>

#include "plan/plan.h"
#include "record/store.h"

namespace corral::bridge {

class BridgeFolder {
 public:
  BridgeFolder(const plan::Plan& plan, const record::StoredRun& run);
  BridgeFolder(const BridgeFolder&) = delete;
  BridgeFolder& operator=(const BridgeFolder&) = delete;
  ~BridgeFolder();

  [[nodiscard]] std::string socket() const { return path_ + "/socket"; }
  [[nodiscard]] std::string private_folder() const { return path_ + "/private"; }

  // Each returns the file's path as the command knows it.
  std::string add_file(std::string_view name, std::string_view content, mode_t mode = 0400) const;
  std::string add_stub(std::string_view name, std::string_view role) const;

  [[nodiscard]] plan::LaunchSpec shown_in(plan::LaunchSpec spec, bool with_socket) const;

 private:
  [[nodiscard]] std::string as_known_inside(std::string text) const;

  std::string path_;
  std::string program_;
  bool can_mount_;
};

}  // namespace corral::bridge
