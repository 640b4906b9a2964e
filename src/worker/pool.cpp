#include "worker/pool.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <optional>
#include <system_error>
#include <vector>

#include "base/confined.h"
#include "base/long_messages.h"
#include "network/system_calls.h"

namespace corral::worker {
namespace {

constexpr std::chrono::minutes kWorkerPatience(2);

class Worker {
 public:
  Worker(const std::string& program, WorkerKind kind) try : kind_(kind) {
    auto [ours, theirs] = Channel::make_pair();
    process_ = network::start_helper(
        {.words = {program}, .descriptors = {theirs.fd(), -1, -1}, .own_session = true});
    channel_ = std::move(ours);
  } catch (const Error& error) {
    std::string reason = error.what();
    for (const Fix& fix : error.fixes()) reason += "; " + fix.label + ": " + fix.action;
    throw WorkerFailure(reason);
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    if (process_ != 0) network::end_helper(process_);
  }

  [[nodiscard]] WorkerKind kind() const { return kind_; }

  [[nodiscard]] std::optional<std::string> ask(std::string_view question) const {
    if (!send_long(channel_, question)) return std::nullopt;
    return receive_long(channel_, kWorkerPatience);
  }

  // Straight after a question that got no answer.
  std::string end_and_explain() {
    const int code = errno;
    const int status = network::end_helper(std::exchange(process_, 0));
    if (code == ETIMEDOUT) return "it had no answer within two minutes";
    if (code != EPIPE) return std::generic_category().message(code);
    if (WIFSIGNALED(status)) return "it was ended by signal " + std::to_string(WTERMSIG(status));
    const int reason = WEXITSTATUS(status);
    return reason == 0 ? "it gave no answer" : std::generic_category().message(reason);
  }

 private:
  WorkerKind kind_;
  pid_t process_ = 0;
  Channel channel_;
};

class Pool {
 public:
  explicit Pool(std::string program) : program_(std::move(program)) {}

  std::string ask(WorkerKind kind, std::string_view question) {
    std::unique_ptr<Worker> worker = take_idle(kind);
    std::optional<std::string> answer = worker ? worker->ask(question) : std::nullopt;
    // An idle one may have been killed.
    if (!answer) {
      worker = std::make_unique<Worker>(program_, kind);
      answer = worker->ask(question);
    }
    if (!answer) {
      const std::string reason = worker->end_and_explain();
      throw WorkerFailure(program_ + " failed: " + reason);
    }
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(worker));
    return std::move(*answer);
  }

  void end_idle() {
    const std::lock_guard lock(mutex_);
    drop_inherited();
    idle_.clear();
  }

 private:
  std::unique_ptr<Worker> take_idle(WorkerKind kind) {
    const std::lock_guard lock(mutex_);
    drop_inherited();
    const auto found = std::ranges::find(idle_, kind, &Worker::kind);
    if (found == idle_.end()) return nullptr;
    std::unique_ptr<Worker> worker = std::move(*found);
    idle_.erase(found);
    return worker;
  }

  // After a fork they are the parent's, and their descriptors may have been closed.
  void drop_inherited() {
    if (std::exchange(owner_, getpid()) == getpid()) return;
    std::ranges::move(std::exchange(idle_, {}), std::back_inserter(inherited_));
  }

  std::string program_;
  std::mutex mutex_;
  pid_t owner_ = getpid();
  std::vector<std::unique_ptr<Worker>> idle_;
  std::vector<std::unique_ptr<Worker>> inherited_;
};

// Never destroyed, as a relay's thread may outlive main().
Pool* the_pool = nullptr;

}  // namespace

void use_workers(std::string program) {
  the_pool = new Pool(std::move(program));
  ask_worker = [](WorkerKind kind, std::string_view question) {
    return the_pool->ask(kind, question);
  };
}

void end_idle_workers() {
  if (the_pool != nullptr) the_pool->end_idle();
}

}  // namespace corral::worker
