#include "editor/filter/supervisor.h"

#include <algorithm>

#include "base/error.h"
#include "protocol/encoding.h"

namespace corral::editor {

void Supervisor::tell(const Report& message, std::span<const int> fds) const {
  const bool has_failed = link_.send(message.encode(), fds) == Channel::Status::Failed;
  if (has_failed && message.kind != Report::Kind::Failed) throw_errno("speak with the supervisor");
}

Channel::Message Supervisor::ask(const Report& question) const {
  tell(question);
  Channel::Message answer;
  const Channel::Status status = link_.receive(answer);
  if (status == Channel::Status::Failed) throw_errno("speak with the supervisor");
  if (status != Channel::Status::Done) throw Error("the supervisor is gone");
  return answer;
}

Access Supervisor::access_to(const std::string& path) const {
  // A report would cut it, and the answer would be about another path.
  if (path.size() > kMaxReportField || path.find('\0') != std::string::npos) return Access::None;
  return static_cast<Access>(ask({.kind = Report::Kind::Path, .path = path}).bytes.at(0));
}

// Claude Code does not encode a path, editors do, and some end it at a ? or #.
Access Supervisor::access_to_uri(std::string_view uri) const {
  constexpr std::string_view kScheme = "file://";
  if (!uri.starts_with(kScheme)) return Access::None;
  const std::string written(uri.substr(kScheme.size()));
  const std::string decoded = protocol::percent_decode_leniently(written);
  const std::string cut =
      protocol::percent_decode_leniently(written.substr(0, written.find_first_of("?#")));
  const Access access = access_to(decoded);
  return cut == decoded ? access : std::min(access, access_to(cut));
}

Fd Supervisor::dial() const {
  Channel::Message answer = ask({Report::Kind::Dial});
  return answer.fds.empty() ? Fd() : std::move(answer.fds.front());
}

bool Supervisor::admit(const std::string& method, const std::string& path) {
  const auto now = std::chrono::steady_clock::now();
  if (now - second_ >= std::chrono::seconds(1)) {
    second_ = now;
    requests_ = 0;
  }
  if (++requests_ > kMaxRequestsInSecond) {
    refuse(method, "", kTooFast);
    return false;
  }
  tell({Report::Kind::Passed, method, path});
  return true;
}

std::string Supervisor::refuse(const std::string& method, const std::string& path,
                               std::string reason) const {
  tell({Report::Kind::Refused, method, path, reason});
  return reason;
}

}  // namespace corral::editor
