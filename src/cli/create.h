#pragma once

// A created sandbox's supervisor is corral executed afresh, as `corral __sandbox`. Its flags come
// on descriptor 3, where no other user can read them, and there it answers with a link or a
// refusal.

#include <sys/types.h>

#include <string>
#include <string_view>

#include "cli/options.h"
#include "run/control/sandbox_link.h"

namespace corral::cli {

inline constexpr std::string_view kSandboxCommand = "__sandbox";

int sandbox_main();

std::vector<policy::FlagSpec> create_flags();

// Where every sandbox with --scratch works. It stays empty, as their files are staged.
std::string scratch_folder(const host::Locations& locations);

class NewSandbox {
 public:
  // Unless it is kept, it is discarded when its link closes.
  NewSandbox(const Words& flags, const std::string& folder, bool is_kept);

  // Readable when the launch is over, and again when the supervisor has exited.
  [[nodiscard]] int fd() const { return creator_.fd(); }
  [[nodiscard]] pid_t supervisor() const { return supervisor_; }

  // Waits for the launch, and throws its refusal.
  [[nodiscard]] run::SandboxLink take_link() const;

  // What the supervisor has said since the last call.
  std::string take_messages();

 private:
  Channel creator_;
  Fd messages_;
  std::size_t messages_read_ = 0;
  pid_t supervisor_ = 0;
};

}  // namespace corral::cli
