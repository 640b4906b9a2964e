#pragma once

// Coroutines that are cancelled by being destroyed, so that a connection ends with its owner.

#include <coroutine>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

namespace corral::network {

template <typename Value>
struct TaskValue {
  std::optional<Value> value;
  void return_value(Value result) { value.emplace(std::move(result)); }
  Value take() { return std::move(value).value(); }
};

template <>
struct TaskValue<void> {
  void return_void() {}
  void take() {}
};

// It starts when it is awaited, or by start().
template <typename Value = void>
class [[nodiscard]] Task {
 public:
  // NOLINTNEXTLINE(readability-identifier-naming): the language looks for this name
  struct promise_type : TaskValue<Value> {
    struct ResumeCaller : std::suspend_always {
      std::coroutine_handle<> caller;
      std::coroutine_handle<> await_suspend(std::coroutine_handle<>) noexcept { return caller; }
    };

    std::coroutine_handle<> caller = std::noop_coroutine();
    std::exception_ptr error;

    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() noexcept { return {}; }
    ResumeCaller final_suspend() noexcept { return {{}, caller}; }
    void unhandled_exception() { error = std::current_exception(); }
  };

  Task() = default;
  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  Task& operator=(Task&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Task() {
    if (handle_) handle_.destroy();
  }

  // For a task that nothing awaits. It must catch its own exceptions.
  void start() { handle_.resume(); }

  bool await_ready() {
    // A task that never waits returns here, so a loop of them does not grow the stack.
    handle_.resume();
    return handle_.done();
  }
  void await_suspend(std::coroutine_handle<> caller) { handle_.promise().caller = caller; }
  Value await_resume() {
    if (handle_.promise().error) std::rethrow_exception(handle_.promise().error);
    return handle_.promise().take();
  }

 private:
  using Handle = std::coroutine_handle<promise_type>;

  explicit Task(Handle handle) : handle_(handle) {}

  Handle handle_;
};

// Awaiting it waits for the first of its triggers. The others then do nothing.
class Wake : public std::suspend_always {
 public:
  Wake() = default;
  Wake(const Wake&) = delete;
  Wake& operator=(const Wake&) = delete;
  ~Wake() { *sleeper_ = nullptr; }

  [[nodiscard]] std::function<void()> trigger() const {
    return [sleeper = sleeper_] {
      if (*sleeper) std::exchange(*sleeper, nullptr).resume();
    };
  }
  void await_suspend(std::coroutine_handle<> sleeper) { *sleeper_ = sleeper; }

 private:
  std::shared_ptr<std::coroutine_handle<>> sleeper_ = std::make_shared<std::coroutine_handle<>>();
};

}  // namespace corral::network
