#include "terminal/terminal_relay.h"

#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "terminal/terminal_link.h"
#include "terminal/user_terminal.h"

namespace corral::terminal {
namespace {

constexpr std::chrono::seconds kLongestSuspend{5};

}  // namespace

struct TerminalRelay::Shared {
  enum class Request : char { Resize, Suspend, Resume, Ask, Finish };

  Shared(int stream, bool in_pipeline) : user(stream, in_pipeline) {
    set_nonblocking(requests.reader.get(), true);
    set_nonblocking(requests.writer.get(), true);
  }

  bool send(Request request) const {
    while (write(requests.writer.get(), &request, 1) != 1) {
      if (errno != ENOMEM) return false;
    }
    return true;
  }

  void serve(TerminalLink& link) {
    while (true) {
      Request request{};
      if (read(requests.reader.get(), &request, 1) != 1) {
        link.turn(requests.reader.get());
      } else if (request == Request::Resize) {
        link.copy_size();
      } else if (request == Request::Resume) {
        link.resume();
      } else if (request == Request::Ask) {
        const std::lock_guard lock(mutex);
        link.ask(std::move(question));
      } else if (request == Request::Suspend) {
        link.suspend();
        const std::lock_guard lock(mutex);
        --suspends_pending;
        suspended.notify_one();
      } else {
        link.finish();
        return;
      }
    }
  }

  UserTerminal user;
  std::shared_ptr<Recording> recording;
  std::shared_ptr<Desktop> desktop;
  UserQuestion question;
  Fd master;  // until the thread takes it
  Pipe requests = make_pipe();
  std::mutex mutex;
  std::condition_variable suspended;
  int suspends_pending = 0;
};

TerminalRelay::TerminalRelay(int stream, bool is_input, bool in_pipeline,
                             std::shared_ptr<Recording> recording)
    : shared_(std::make_shared<Shared>(stream, in_pipeline)),
      description_(shared_->user.describe()),
      is_input_(is_input) {
  shared_->recording = std::move(recording);
}

TerminalRelay::~TerminalRelay() {
  shared_->user.restore();
}

void TerminalRelay::use_desktop(std::shared_ptr<Desktop> desktop) {
  shared_->desktop = std::move(desktop);
}

void TerminalRelay::ask(UserQuestion question) {
  const std::lock_guard lock(shared_->mutex);
  if (!thread_ || !shared_->send(Shared::Request::Ask)) return question.answer(false);
  shared_->question = std::move(question);
}

void TerminalRelay::start(Fd master) {
  shared_->master = std::move(master);
  thread_.emplace([shared = shared_, modes = description_.modes, is_input = is_input_] {
    TerminalLink link(shared->user, std::move(shared->master), modes, is_input,
                      shared->recording.get(), std::move(shared->desktop));
    shared->serve(link);
  });
}

void TerminalRelay::resize() {
  shared_->send(Shared::Request::Resize);
}

void TerminalRelay::suspend() {
  std::unique_lock lock(shared_->mutex);
  if (thread_ && shared_->send(Shared::Request::Suspend)) ++shared_->suspends_pending;
  shared_->suspended.wait_for(lock, kLongestSuspend,
                              [&] { return shared_->suspends_pending == 0; });
  shared_->user.restore();
}

void TerminalRelay::resume() {
  shared_->send(Shared::Request::Resume);
}

void TerminalRelay::finish() {
  if (thread_ && !finished_ && shared_->send(Shared::Request::Finish)) {
    finished_ = true;
    thread_->wait();
  }
  shared_->user.restore();
}

}  // namespace corral::terminal
