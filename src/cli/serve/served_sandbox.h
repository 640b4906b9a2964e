#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "cli/create.h"
#include "cli/serve/wire.h"
#include "record/reader.h"

namespace corral::cli {

// A sandbox that the client has made or connected to.
class ServedSandbox {
 public:
  // `made` is empty for one that this process did not start.
  ServedSandbox(EventLoop& loop, RpcWire& wire, run::SandboxLink link,
                std::optional<NewSandbox> made, bool is_kept);
  ServedSandbox(const ServedSandbox&) = delete;
  ServedSandbox& operator=(const ServedSandbox&) = delete;

  [[nodiscard]] std::string id() const { return link_.run.id(); }
  [[nodiscard]] const std::string& project() const { return link_.project; }
  [[nodiscard]] bool is_reviewed() const { return link_.is_reviewed; }
  [[nodiscard]] bool is_kept() const { return is_kept_; }
  [[nodiscard]] bool is_awaited() const { return !on_end_.empty(); }
  [[nodiscard]] bool has_ended() const { return outcome_.has_value(); }
  [[nodiscard]] const Json& outcome() const { return outcome_.value(); }
  [[nodiscard]] bool has_review() const;
  // Whether no earlier run has a part in it.
  [[nodiscard]] bool has_own_review() const;
  [[nodiscard]] pid_t supervisor() const { return made_ ? made_->supervisor() : 0; }
  [[nodiscard]] const run::SandboxLink& live_link() const;  // throws if it has ended

  Json describe();

  // Stop also keeps its changes for good.
  void end(run::LinkOrder order);
  // At once, if it has. It must not destroy this.
  void when_ended(std::function<void()> handler);

  // While the paths of an apply are checked, a close must wait, or it would discard them.
  void begin_check() { ++checks_; }
  void end_check();
  // False if there is no check to wait for.
  bool wait_for_checks(std::function<void()> handler);

  [[nodiscard]] Json events() const;
  // From now on the client is told of each new one.
  void watch();

 private:
  void look_for_end();
  void tell_events();

  EventLoop& loop_;
  RpcWire& wire_;
  run::SandboxLink link_;
  std::optional<NewSandbox> made_;
  bool is_kept_;
  std::optional<Json> outcome_;
  std::vector<std::function<void()>> on_end_;
  int checks_ = 0;
  std::vector<std::function<void()>> after_checks_;
  std::optional<record::RecordReader> watched_;
  EventLoop::Wait ending_;
  EventLoop::Wait watching_;
};

}  // namespace corral::cli
