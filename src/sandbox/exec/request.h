#pragma once

// A session is a command, or an operation on files, that the user starts in a live run.
//
// The supervisor gives the user a link to the run's ExecSessions. Each message on it is one
// request, which carries the session's streams and its lifeline. On the lifeline come the
// ExecAnswers, a signal goes as its number in a byte, and closing it kills the session.

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/channel.h"

namespace corral::sandbox {

inline constexpr std::size_t kMaxExecRequestBytes = 2 << 20;

struct ExecRequest {
  std::vector<std::string> command;  // empty for a shell
  bool is_file_operation = false;    // then `command` is one of file_operations.h
  std::string folder;                // may be relative to the run's first, or empty for that
  std::map<std::string, std::string> environment;  // on top of the run's
  std::array<Fd, 3> streams;
  Fd terminal;  // to become its controlling terminal, if set
};

struct ExecAnswer {
  enum class Kind : std::int32_t {
    Started,   // the process's id
    Refused,   // an errno
    NoFolder,  // likewise
    Exited,    // the status
    Killed,    // the signal
  };

  Kind kind = Kind::Refused;
  int number = 0;

  [[nodiscard]] std::string bytes() const;
  static std::optional<ExecAnswer> from(std::string_view bytes);
  // Throws if it says that the session did not start.
  void check_start(const std::string& folder) const;
};

// Returns the lifeline. Throws if the request is too long or the run has ended.
Channel send_exec_request(const Channel& link, ExecRequest request);

// Nothing if the run has ended.
std::optional<ExecAnswer> receive_exec_answer(const Channel& lifeline);

// Of a message from which the lifeline, its last descriptor, has been taken.
std::optional<ExecRequest> decode_exec_request(Channel::Message message);

}  // namespace corral::sandbox
