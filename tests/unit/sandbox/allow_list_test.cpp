#include <gtest/gtest.h>
#include <linux/seccomp.h>
#include <seccomp.h>

#include <cstring>
#include <set>
#include <stdexcept>
#include <string>

#include "base/text.h"
#include "sandbox/linux/command/filters/parts.h"
#include "sandbox/linux/command/filters/syscalls.h"

namespace corral::sandbox {
namespace {

// As much of classic BPF as the filters use.
std::uint32_t run_filter(filters::Part code, const seccomp_data& call) {
  std::uint32_t value = 0;
  for (std::size_t at = 0; at < code.size(); ++at) {
    const sock_filter step = code[at];
    switch (step.code) {
      case BPF_LD | BPF_W | BPF_ABS:
        std::memcpy(&value, reinterpret_cast<const char*>(&call) + step.k, sizeof value);
        break;
      case BPF_ALU | BPF_AND | BPF_K:
        value &= step.k;
        break;
      case BPF_JMP | BPF_JEQ | BPF_K:
        at += value == step.k ? step.jt : step.jf;
        break;
      case BPF_JMP | BPF_JGE | BPF_K:
        at += value >= step.k ? step.jt : step.jf;
        break;
      case BPF_RET | BPF_K:
        return step.k;
      default:
        throw std::runtime_error("unknown instruction " + std::to_string(step.code));
    }
  }
  throw std::runtime_error("the filter has no end");
}

TEST(AllowList, AllowsExactlyTheNamedCalls) {
  std::string names = std::string(filters::kNestingFamily) + " " + filters::kMountFamily;
  for (const char* family : filters::kAllowedFamilies) names.append(" ").append(family);
  std::set<int> named;
  for (const std::string_view name : split(names, ' ')) {
    named.insert(seccomp_syscall_resolve_name(std::string(name).c_str()));
  }
  for (int number = 0; number < 2048; ++number) {
    const std::uint32_t answer = run_filter(filters::allow_list(), {number, seccomp_arch_native()});
    EXPECT_EQ(answer, named.contains(number) ? SECCOMP_RET_ALLOW : SECCOMP_RET_ERRNO | ENOSYS)
        << number;
  }
}

TEST(AllowList, KillsAnotherArchitecture) {
  EXPECT_EQ(run_filter(filters::allow_list(), {0, SCMP_ARCH_X86}), SECCOMP_RET_KILL_PROCESS);
}

}  // namespace
}  // namespace corral::sandbox
