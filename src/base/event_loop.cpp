#include "base/event_loop.h"

#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "base/error.h"
#include "base/poll_devices.h"

namespace corral {

EventLoop::Wait& EventLoop::Wait::operator=(Wait&& other) noexcept {
  if (this != &other) {
    cancel();
    loop_ = std::exchange(other.loop_, nullptr);
    id_ = other.id_;
  }
  return *this;
}

void EventLoop::Wait::cancel() {
  // The entry is destroyed after it has left the map, as its handler may own other waits.
  if (loop_ != nullptr) std::ignore = std::exchange(loop_, nullptr)->entries_.extract(id_);
}

EventLoop::EventLoop() : wake_(make_pipe()) {
  wake_wait_ = on_readable(wake_.reader.get(), [this] { run_posted(); });
}

EventLoop::Wait EventLoop::add(Entry entry, Handler handler) {
  entry.handler = std::make_shared<Handler>(std::move(handler));
  entries_.emplace(++next_id_, std::move(entry));
  return {*this, next_id_};
}

void EventLoop::post(Handler handler) {
  const std::lock_guard lock(posted_mutex_);
  if (posted_.empty()) write_insistently(wake_.writer.get(), "x");
  posted_.push_back(std::move(handler));
}

void EventLoop::run_posted() {
  std::vector<Handler> handlers;
  {
    const std::lock_guard lock(posted_mutex_);
    char byte = 0;
    check(read(wake_.reader.get(), &byte, 1), "read the event loop's pipe");
    handlers.swap(posted_);
  }
  for (const Handler& handler : handlers) handler();
}

void EventLoop::run() {
  while (!stopped_) turn();
  stopped_ = false;
}

void EventLoop::turn() {
  polled_.clear();
  polled_ids_.clear();
  Clock::time_point earliest = Clock::time_point::max();
  for (const auto& [id, entry] : entries_) {
    if (entry.fd >= 0) {
      polled_.push_back({entry.fd, entry.events, 0});
      polled_ids_.push_back(id);
    }
    earliest = std::min(earliest, entry.due);
  }
  int timeout_ms = -1;
  if (earliest != Clock::time_point::max()) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(earliest - Clock::now());
    timeout_ms = static_cast<int>(std::clamp<std::int64_t>(left.count(), 0, 3'600'000));
  }
  if (poll_devices(polled_, timeout_ms) < 0) {
    if (errno == EINTR) return;
    throw_errno("wait for events");
  }
  ready_.clear();
  for (std::size_t index = 0; index < polled_.size(); ++index) {
    if (polled_[index].revents != 0) ready_.push_back(polled_ids_[index]);
  }
  if (const Clock::time_point now = Clock::now(); earliest <= now) {
    for (const auto& [id, entry] : entries_) {
      if (entry.due <= now) ready_.push_back(id);
    }
  }
  for (const std::uint64_t id : ready_) {
    const auto found = entries_.find(id);
    if (stopped_ || found == entries_.end()) continue;
    const std::shared_ptr<Handler> handler = found->second.handler;
    if (found->second.fd < 0) entries_.erase(found);
    (*handler)();
  }
}

}  // namespace corral
