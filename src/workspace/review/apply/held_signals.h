#pragma once

#include <csignal>

namespace corral::workspace {

// Holds back the signals that would end or suspend corral. They take effect when this ends.
class HeldSignals {
 public:
  HeldSignals();
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals();

  [[nodiscard]] bool is_told_to_end() const;

 private:
  sigset_t held_{};
  sigset_t earlier_{};
};

}  // namespace corral::workspace
