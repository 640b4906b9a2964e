#include "sandbox/guard_link.h"

#include "base/bytes.h"

namespace corral::sandbox {

std::optional<BindRequest> decode_bind_request(std::string_view bytes) {
  ByteReader reader(bytes);
  BindRequest request{std::string(reader.sized()), std::string(reader.sized()),
                      reader.number<std::uint64_t>(), reader.number<std::uint8_t>() != 0};
  return reader.ok() && reader.rest().empty() ? std::optional(std::move(request)) : std::nullopt;
}

bool GuardLink::bind(const BindRequest& request) {
  ByteWriter writer;
  writer.sized(request.source).sized(request.target).number(request.target_inode);
  writer.number(static_cast<std::uint8_t>(request.is_read_only));
  if (channel_.fd() < 0 || channel_.send(writer.bytes()) != Channel::Status::Done) {
    if (!is_ready_) channel_ = {};  // init must not start the command without this cover
    return false;
  }
  Channel::Message answer;
  return !is_ready_ ||
         (channel_.receive(answer) == Channel::Status::Done && answer.bytes == kBindDone);
}

void GuardLink::send_ready(const Fd& end_note) {
  is_ready_ = true;
  const int number = end_note.get();
  // If this fails, init finds the channel closed and refuses the launch.
  if (channel_.fd() >= 0 &&
      channel_.send(kGuardReady, {&number, end_note ? 1U : 0U}) != Channel::Status::Done) {
    channel_ = {};
  }
}

Fd GuardLink::take_proc() const {
  Channel::Message answer;
  if (channel_.fd() < 0 || channel_.receive(answer) != Channel::Status::Done ||
      answer.fds.empty()) {
    return {};
  }
  return std::move(answer.fds.front());
}

}  // namespace corral::sandbox
