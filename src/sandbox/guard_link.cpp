#include "sandbox/guard_link.h"

#include "base/bytes.h"
#include "base/error.h"

namespace corral::sandbox {
namespace {

// If it fails, init must not start the command, and so finds the channel closed. False if init has
// gone, and says why itself.
bool send_before_launch(Channel& channel, std::string_view bytes, std::span<const int> fds = {}) {
  const Channel::Status status = channel.send(bytes, fds);
  if (status == Channel::Status::Done) return true;
  channel = {};
  if (status == Channel::Status::Failed) throw_errno("send init the guard's covers");
  return false;
}

}  // namespace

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
  if (channel_.fd() < 0) return false;
  if (!is_ready_) return send_before_launch(channel_, writer.bytes());
  if (channel_.send(writer.bytes()) != Channel::Status::Done) return false;
  Channel::Message answer;
  return channel_.receive(answer) == Channel::Status::Done && answer.bytes == kBindDone;
}

void GuardLink::send_ready(const Fd& end_note) {
  is_ready_ = true;
  const int number = end_note.get();
  if (channel_.fd() >= 0) send_before_launch(channel_, kGuardReady, {&number, end_note ? 1U : 0U});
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
