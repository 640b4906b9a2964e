#include "network/gateway/reactor.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "base/error.h"

namespace corral::network {
namespace {

namespace asio = boost::asio;
using Executor = asio::io_context::executor_type;
using Descriptor = asio::posix::basic_stream_descriptor<Executor>;
using SteadyClock = std::chrono::steady_clock;
using SteadyTimer =
    asio::basic_waitable_timer<SteadyClock, asio::wait_traits<SteadyClock>, Executor>;

asio::io_context& context() {
  static asio::io_context the_context(BOOST_ASIO_CONCURRENCY_HINT_UNSAFE);
  return the_context;
}

// Asio may have queued a completion by the time its owner is destroyed.
struct WhileAlive {
  std::weak_ptr<void> owner;
  Callback callback;

  void operator()(const boost::system::error_code& code) const {
    if (owner.expired()) return;
    // A wait that fails at once would otherwise be tried again for ever.
    if (code) throw SystemError("wait for a socket", code.value());
    callback();
  }
};

}  // namespace

void open_reactor() {
  const SteadyTimer first_use(context().get_executor());
}

void run_reactor() {
  context().restart();  // it stops whenever it runs out of work
  context().run();
}

void post(Callback callback) {
  asio::post(context(), std::move(callback));
}

struct Watched::State {
  Descriptor descriptor{context().get_executor()};
};

Watched::Watched(Fd fd) {
  if (!fd) return;
  state_ = std::make_shared<State>();
  state_->descriptor.assign(fd.get());
  fd.release();
}

Watched::Watched(Watched&& other) noexcept = default;
Watched& Watched::operator=(Watched&& other) noexcept = default;
Watched::~Watched() = default;

int Watched::fd() const {
  return state_ ? state_->descriptor.native_handle() : -1;
}

void Watched::when_readable(Callback callback) {
  state_->descriptor.async_wait(Descriptor::wait_read, WhileAlive{state_, std::move(callback)});
}

void Watched::when_writable(Callback callback) {
  state_->descriptor.async_wait(Descriptor::wait_write, WhileAlive{state_, std::move(callback)});
}

Task<> Watched::readable() {
  Wake wake;
  when_readable(wake.trigger());
  co_await wake;
}

Task<> Watched::writable() {
  Wake wake;
  when_writable(wake.trigger());
  co_await wake;
}

struct Timer::State {
  SteadyTimer timer{context().get_executor()};
};

Timer::Timer(std::chrono::milliseconds delay, Callback callback)
    : state_(std::make_shared<State>()) {
  state_->timer.expires_after(delay);
  state_->timer.async_wait(WhileAlive{state_, std::move(callback)});
}

Task<> Signal::wait() {
  Wake wake;
  sleepers_.push_back(wake.trigger());
  co_await wake;
}

void Signal::notify() {
  for (Callback& sleeper : std::exchange(sleepers_, {})) post(std::move(sleeper));
}

Task<> yield() {
  Wake wake;
  post(wake.trigger());
  co_await wake;
}

}  // namespace corral::network
