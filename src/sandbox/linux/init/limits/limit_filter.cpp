#include "sandbox/linux/init/limits/limit_filter.h"

#include <linux/falloc.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <vector>

#include "base/error.h"

namespace corral::sandbox {
namespace {

// FS_IOC_RESVSP, FS_IOC_RESVSP64 and FS_IOC_ZERO_RANGE, which the kernel's headers keep private.
// They are fallocate with the length in memory, where a filter cannot see it.
constexpr std::array<std::uint32_t, 3> kPreallocatingIoctls = {0x40305828, 0x4030582a, 0x40305839};

// Rules of the form "if the call is this one and every condition holds, answer that". Only corral's
// own architecture is considered, as the main filter kills a program of any other.
class LimitProgram {
 public:
  // On one half of an argument. Both architectures are little-endian.
  struct Condition {
    std::uint32_t offset;
    std::uint16_t test;  // BPF_JEQ, BPF_JGT or BPF_JSET
    std::uint32_t value;
    bool is_negated = false;
  };

  static std::uint32_t low(unsigned argument) {
    return static_cast<std::uint32_t>(offsetof(seccomp_data, args) +
                                      argument * sizeof(std::uint64_t));
  }
  static std::uint32_t high(unsigned argument) {
    return low(argument) + std::uint32_t{sizeof(std::uint32_t)};
  }

  void answer(std::uint32_t code, std::uint32_t call, std::vector<Condition> conditions) {
    conditions.insert(conditions.begin(), {offsetof(seccomp_data, nr), BPF_JEQ, call});
    auto to_next_rule = static_cast<std::uint8_t>(2 * conditions.size() - 1);
    for (const Condition& condition : conditions) {
      steps_.push_back(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, condition.offset));
      sock_filter jump{static_cast<std::uint16_t>(BPF_JMP | condition.test | BPF_K), 0, 0,
                       condition.value};
      (condition.is_negated ? jump.jt : jump.jf) = to_next_rule;
      steps_.push_back(jump);
      to_next_rule -= 2;
    }
    steps_.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | code));
  }

  void install() {
    if (steps_.empty()) return;
    steps_.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
    const sock_fprog program{static_cast<unsigned short>(steps_.size()), steps_.data()};
    check(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program),
          "install the seccomp filter for the limits");
  }

 private:
  std::vector<sock_filter> steps_;
};

void refuse_allocations_over(std::uint64_t most, LimitProgram& program) {
  constexpr std::uint32_t kTakesNoSpace =
      FALLOC_FL_PUNCH_HOLE | FALLOC_FL_COLLAPSE_RANGE | FALLOC_FL_INSERT_RANGE;
  const LimitProgram::Condition allocates{LimitProgram::low(1), BPF_JSET, kTakesNoSpace, true};
  const auto upper = static_cast<std::uint32_t>(most >> 32);
  program.answer(EOPNOTSUPP, SYS_fallocate, {allocates, {LimitProgram::high(3), BPF_JGT, upper}});
  program.answer(EOPNOTSUPP, SYS_fallocate,
                 {allocates,
                  {LimitProgram::high(3), BPF_JEQ, upper},
                  {LimitProgram::low(3), BPF_JGT, static_cast<std::uint32_t>(most)}});
  for (const std::uint32_t request : kPreallocatingIoctls) {
    program.answer(EOPNOTSUPP, SYS_ioctl, {{LimitProgram::low(1), BPF_JEQ, request}});
  }
}

void ignore_new_core_limits(LimitProgram& program) {
  program.answer(0, SYS_setrlimit, {{LimitProgram::low(0), BPF_JEQ, RLIMIT_CORE}});
  for (const std::uint32_t new_limit : {LimitProgram::low(2), LimitProgram::high(2)}) {
    program.answer(0, SYS_prlimit64,
                   {{LimitProgram::low(1), BPF_JEQ, RLIMIT_CORE}, {new_limit, BPF_JGT, 0}});
  }
}

}  // namespace

void install_limit_filter(const LimitFilter& filter) {
  LimitProgram program;
  if (filter.largest_allocation) refuse_allocations_over(*filter.largest_allocation, program);
  if (filter.fixes_core_limit) ignore_new_core_limits(program);
  program.install();
}

}  // namespace corral::sandbox
