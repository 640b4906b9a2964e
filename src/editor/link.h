#pragma once

// What corral-editor and the supervisor tell each other. The supervisor sees paths and lines for
// the log, and never a message of the agent's.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace corral::editor {

// corral-editor's first argument. The first three name what its filter speaks.
inline constexpr std::string_view kAcpRole = "acp";
inline constexpr std::string_view kClaudeRole = "claude";
inline constexpr std::string_view kIdeRole = "ide";
inline constexpr std::string_view kFindRole = "find";
inline constexpr std::string_view kDialRole = "dial";

// A filter has the editor as its standard input and output, and these.
inline constexpr int kLinkFd = 3;
inline constexpr int kFromAgentFd = 4;
inline constexpr int kToAgentFd = 5;

inline constexpr std::size_t kMaxReportField = 4096;

// What the sandbox has of one of the host's paths.
enum class Access : std::uint8_t {
  None,
  Hidden,    // in the project, but denied or masked
  Granted,   // seen, and outside the project
  Readable,  // in the project
  Writable,  // in the project, and not as a staged or guarded copy
};

// From a filter. `find` and `dial` send one: Ready, with a socket and the editor's name as the
// reason, Refused if no editor answers, or Failed.
struct Report {
  enum class Kind : std::uint8_t {
    Ready,  // it is confined
    Path,   // answered with one byte, an Access
    Dial,   // answered with a socket on which the editor has been greeted, or with none
    Passed,
    Refused,
    Failed,  // it ends
  };

  Kind kind = Kind::Ready;
  std::string method;
  std::string path;
  std::string reason;

  [[nodiscard]] std::string encode() const;  // long fields are cut
  static std::optional<Report> decode(std::string_view bytes);
};

}  // namespace corral::editor
