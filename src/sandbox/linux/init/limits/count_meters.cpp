#include <utility>

#include "sandbox/linux/init/limits/meters.h"

namespace corral::sandbox {
namespace {

class TaskMeter final : public Meter {
 public:
  explicit TaskMeter(const Proc& proc) : proc_(proc), round_(proc) {}

  // How many ids the sandbox has given out: loadavg ends with the last one in the reader's
  // namespace.
  std::uint64_t hint() override {
    if (!load_) load_ = proc_.open("loadavg");
    const std::string text = reread(load_);
    const std::uint64_t last = leading_number(std::string_view(text).substr(text.rfind(' ') + 1));
    given_out_ += last >= last_id_ ? last - last_id_ : last;
    last_id_ = last;
    return given_out_;
  }

  std::optional<std::uint64_t> step() override {
    const std::optional<pid_t> process = round_.next();
    if (!process) return std::exchange(count_, 0);
    count_ += proc_.thread_count(*process);
    return std::nullopt;
  }

 private:
  const Proc& proc_;
  Round round_;
  Fd load_;
  std::uint64_t last_id_ = 0;
  std::uint64_t given_out_ = 0;
  std::uint64_t count_ = 0;
};

class DescriptorMeter final : public Meter {
 public:
  DescriptorMeter(const Proc& proc, std::uint64_t max_fds)
      : proc_(proc), round_(proc), last_(max_fds - 1) {}

  std::uint64_t hint() override { return 0; }

  // Numbers are given out lowest first. Shells move a descriptor to the very last, hence two.
  std::optional<std::uint64_t> step() override {
    const std::optional<pid_t> process = round_.next();
    if (!process) return std::exchange(full_, 0);
    if (proc_.has_descriptor(*process, last_) && proc_.has_descriptor(*process, last_ - 1)) ++full_;
    return std::nullopt;
  }

 private:
  const Proc& proc_;
  Round round_;
  std::uint64_t last_;
  std::uint64_t full_ = 0;
};

}  // namespace

std::unique_ptr<Meter> make_task_meter(const Proc& proc) {
  return std::make_unique<TaskMeter>(proc);
}

std::unique_ptr<Meter> make_descriptor_meter(const Proc& proc, std::uint64_t max_fds) {
  return std::make_unique<DescriptorMeter>(proc, max_fds);
}

}  // namespace corral::sandbox
