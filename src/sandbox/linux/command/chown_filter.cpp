#include "sandbox/linux/command/chown_filter.h"

#include <linux/seccomp.h>
#include <sys/syscall.h>

#include <array>
#include <bit>
#include <cerrno>
#include <cstddef>
#include <cstdint>

namespace corral::sandbox {
namespace {

static_assert(std::endian::native == std::endian::little, "an id is an argument's first half");

constexpr std::uint32_t kUnchangedId = 0xffffffff;
constexpr std::uint8_t kStepsOfIdCheck = 4;

struct ChownCall {
  std::uint32_t number;
  std::uint32_t owner_argument;  // the group's comes next
};

constexpr auto kChownCalls = std::to_array<ChownCall>({
    {SYS_fchown, 1},
    {SYS_fchownat, 2},
#ifdef SYS_chown  // arm64 has only the calls above
    {SYS_chown, 1},
    {SYS_lchown, 1},
#endif
});

void check_id_argument(std::vector<sock_filter>& code, std::uint32_t argument, std::uint32_t own) {
  const auto place =
      static_cast<std::uint32_t>(offsetof(seccomp_data, args) + argument * sizeof(std::uint64_t));
  code.insert(code.end(), {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, place),
                           BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, own, 2, 0),
                           BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kUnchangedId, 1, 0),
                           BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)});
}

}  // namespace

std::vector<sock_filter> refuse_foreign_owners(const plan::Identity& identity) {
  std::vector<sock_filter> code = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const ChownCall& call : kChownCalls) {
    code.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call.number, 0, 2 * kStepsOfIdCheck + 1));
    check_id_argument(code, call.owner_argument, identity.uid);
    check_id_argument(code, call.owner_argument + 1, identity.gid);
    code.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  }
  code.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  return code;
}

}  // namespace corral::sandbox
