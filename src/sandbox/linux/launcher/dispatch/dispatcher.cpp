#include "sandbox/linux/launcher/dispatch/dispatcher.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <array>

namespace corral::sandbox {
namespace {

// Linux 6.6: hand the processor straight to the supervisor and back.
constexpr unsigned long kSetListenerFlags = SECCOMP_IOW(4, std::uint64_t);
constexpr unsigned long kSynchronousWakeUp = 1;

constexpr std::size_t kMaxUndelivered = 64;
constexpr std::chrono::milliseconds kRetryDelay{2};
constexpr std::chrono::milliseconds kCheckOnCallerDelay{100};

}  // namespace

Dispatcher::Dispatcher(Fd listener, EventLoop& loop, Handlers handlers)
    : listener_(std::move(listener)), loop_(loop), handlers_(std::move(handlers)) {
  ioctl(listener_.get(), kSetListenerFlags, kSynchronousWakeUp);
  readable_ = loop.on_readable(listener_.get(), [this] { receive(); });
}

Dispatcher::~Dispatcher() {
  if (parked_.empty()) return;
  const StallGuard::Armed armed(guard_);
  parked_.clear();
}

void Dispatcher::serve_until_readable(int fd) {
  std::array<pollfd, 2> waits{{{fd, POLLIN, 0}, {listener_.get(), POLLIN, 0}}};
  while (waits[0].revents == 0 && (waits[1].revents & ~POLLIN) == 0) {
    if (poll(waits.data(), waits.size(), -1) > 0 && waits[1].revents == POLLIN) receive();
  }
}

bool Dispatcher::is_deserted() const {
  pollfd state{listener_.get(), POLLIN, 0};
  return poll(&state, 1, 0) > 0 && (state.revents & POLLHUP) != 0;
}

void Dispatcher::receive() {
  // Once every process has gone the listener hangs up, and receiving would wait for ever.
  pollfd state{listener_.get(), POLLIN, 0};
  if (poll(&state, 1, 0) <= 0) return;
  if ((state.revents & POLLHUP) != 0) return readable_.cancel();
  if ((state.revents & POLLIN) == 0) return;

  const StallGuard::Armed armed(guard_);
  seccomp_notif notice{};
  if (ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_RECV, &notice) < 0) return;
  const Call call(listener_.get(), notice);

  // A thread that calls again has been interrupted in the call that is parked.
  const auto left = std::ranges::find(parked_, call.thread(),
                                      [](const auto& entry) { return entry.second.call.thread(); });
  if (left != parked_.end()) give_up_on(parked_.extract(left).mapped());
  const auto earlier = std::ranges::find(undelivered_, call.thread(),
                                         [](const auto& entry) { return entry.first.thread(); });
  if (earlier != undelivered_.end()) {
    const auto [interrupted, result] = *earlier;
    undelivered_.erase(earlier);
    if (call.repeats(interrupted)) return answer(call, Reply::done(result));
  }
  const auto handler = handlers_.find(call.number());
  if (handler == handlers_.end()) return answer(call, Reply::done(-ENOSYS));
  attempt(call, [&] { return handler->second(call); });
}

void Dispatcher::attempt(const Call& call, const std::function<Reply()>& handler,
                         std::int64_t so_far) {
  Reply reply;
  try {
    reply = handler();
  } catch (const CallFailed& failure) {
    reply = Reply::done(so_far > 0 ? so_far : -failure.code);
  }
  if (reply.kind == Reply::Kind::Later) return park(call, std::move(reply));
  answer(call, reply);
}

void Dispatcher::park(const Call& call, Reply reply) {
  if (parked_.size() >= kMaxParked) {
    return answer(call, Reply::done(reply.result > 0 ? reply.result : -ENOBUFS));
  }
  const auto again = [this, id = call.id()] { resume(id); };
  const bool has_signal = reply.writable >= 0;
  parked_.emplace(call.id(),
                  Parked{call, std::move(reply.retry), reply.result,
                         has_signal ? loop_.on_writable(reply.writable, again) : EventLoop::Wait(),
                         loop_.after(has_signal ? kCheckOnCallerDelay : kRetryDelay, again)});
}

void Dispatcher::resume(std::uint64_t id) {
  const StallGuard::Armed armed(guard_);
  const auto parked = parked_.extract(id);
  if (!parked) return;
  const Parked& it = parked.mapped();
  it.call.is_waiting() ? attempt(it.call, it.retry, it.so_far) : give_up_on(it);
}

// Nobody takes this answer now, so it is kept for the call's restart.
void Dispatcher::give_up_on(const Parked& parked) {
  if (parked.so_far > 0) answer(parked.call, Reply::done(parked.so_far));
}

void Dispatcher::answer(const Call& call, const Reply& reply) {
  seccomp_notif_resp response{.id = call.id()};
  if (reply.kind == Reply::Kind::Proceed) {
    response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
  } else if (reply.result < 0) {
    response.error = static_cast<std::int32_t>(reply.result);
  } else {
    response.val = reply.result;
  }
  int sent = 0;
  while ((sent = ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_SEND, &response)) < 0 &&
         errno == EINTR) {
  }
  if (sent < 0 && reply.kind == Reply::Kind::Done && reply.result >= 0) {
    if (undelivered_.size() == kMaxUndelivered) undelivered_.pop_front();
    undelivered_.emplace_back(call, reply.result);
  }
}

}  // namespace corral::sandbox
