#pragma once

// What the guard asks of the sandbox's init. Before Ready, a request gets no answer and its failure
// ends the launch. After it, each gets one byte.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/channel.h"

namespace corral::sandbox {

// In kGuardFolder. Only the mounts show what is in it, so that another cover can go over them.
inline constexpr const char* kCopiesName = "copies";

// Both paths are the sandbox's, and hold no link. A relative source is one of the copies.
struct BindRequest {
  std::string source;
  std::string target;
  std::uint64_t target_inode = 0;  // if it is given, no other file is covered
  bool is_read_only = false;
};

inline constexpr std::string_view kGuardReady =
    "R";  // with the note of the end; answered with /proc
inline constexpr std::string_view kBindDone = "Y";
inline constexpr std::string_view kBindFailed = "N";

std::optional<BindRequest> decode_bind_request(std::string_view bytes);

// The guard's end. Without a channel, or once init has gone, every request fails.
class GuardLink {
 public:
  GuardLink() = default;
  explicit GuardLink(Channel channel) : channel_(std::move(channel)) {}

  bool bind(const BindRequest& request);

  // Lets the command start. If corral is killed, init makes `end_note` read-only once no process is
  // left.
  void send_ready(const Fd& end_note);

  // Waits for init's answer to that. Empty if there is none.
  Fd take_proc() const;

 private:
  Channel channel_;
  bool is_ready_ = false;
};

}  // namespace corral::sandbox
