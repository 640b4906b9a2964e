#pragma once

// A lasting connection to a live run, for a program that starts many sessions there.

#include <string>
#include <string_view>

#include "base/channel.h"
#include "record/store.h"
#include "sandbox/exec/request.h"

namespace corral::run {

// The first byte of a message to the supervisor. It answers only Pause, with the same.
enum class LinkOrder : char {
  Note = 'n',     // and a command, for the record
  Pause = 'p',    // every process, until the link closes
  Stop = 's',     // as `corral stop`
  Discard = 'd',  // end the run at once, and drop what it has staged
};

struct SandboxLink {
  record::StoredRun run;
  std::string project;
  bool is_reviewed = false;
  Channel sessions;    // for sandbox::send_exec_request()
  Channel supervisor;  // it closes when the run ends

  static SandboxLink connect(const record::StoredRun& run);

  // Of the message in which the supervisor gives a link. It throws the refusal that comes instead.
  static SandboxLink from(Channel::Message greeting);
  static std::string greeting(const record::StoredRun& run, const std::string& project,
                              bool is_reviewed);

  // Returns the session's lifeline.
  [[nodiscard]] Channel start(sandbox::ExecRequest request) const;
  void order(LinkOrder kind, std::string_view body = {}) const;
};

// As the record shows it.
std::string describe_session(const sandbox::ExecRequest& request);

}  // namespace corral::run
