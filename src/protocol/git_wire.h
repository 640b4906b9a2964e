#pragma once

// git's smart protocol, as far as it says which refs a push would change.

#include <cstddef>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace corral::protocol {

inline constexpr std::size_t kMaxPushCommandBytes = 1 << 20;  // about 8,000 refs

class GitWireError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct RefUpdate {
  std::string ref;
  bool deletes = false;

  bool operator==(const RefUpdate&) const = default;
};

struct PushCommands {
  std::vector<RefUpdate> updates;
  std::vector<std::string> capabilities;
  bool uses_sha256 = false;

  [[nodiscard]] bool asks_for(std::string_view capability) const;
};

// Reads the start of a receive-pack request as it arrives, and never its pack.
class PushReader {
 public:
  // `start` is all of the body so far. True once the commands have ended. Throws GitWireError.
  bool read(std::string_view start);
  [[nodiscard]] const PushCommands& commands() const { return commands_; }

 private:
  void add_command(std::string_view line);

  PushCommands commands_;
  std::size_t read_bytes_ = 0;
};

// The server's report that it has rejected each update, for the reason at the same position.
std::string push_rejection(const PushCommands& push, const std::vector<std::string>& reasons);

std::string pkt_line(std::string_view payload);

// An upload-pack request, in version 2, for the branch that HEAD names.
std::string head_request(bool uses_sha256);

// That branch, or an empty name if the repository has no commit. Nothing for any other answer.
std::optional<std::string> branch_in_head_response(std::string_view body);

}  // namespace corral::protocol
