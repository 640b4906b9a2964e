// The arguments of intercepted system calls. This process stands in for the caller, and no call is
// carried out.

#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <climits>
#include <cstring>
#include <optional>

#include "parts.h"
#include "sandbox/linux/launcher/dispatch/rename_calls.h"
#include "sandbox/linux/launcher/dispatch/sending.h"

namespace corral::fuzz {
namespace {

constexpr std::size_t kCallerBytes = 1 << 17;  // whole pages, of any size
constexpr int kLentDescriptor = 777;

// The address of a copy of the bytes, after which nothing can be read.
std::uint64_t in_callers_memory(std::string_view bytes) {
  static char* const kEnd = [] {
    void* start = mmap(nullptr, 2 * kCallerBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    expect(mprotect(start, kCallerBytes, PROT_READ | PROT_WRITE) == 0, "the caller has memory");
    return static_cast<char*>(start) + kCallerBytes;
  }();
  expect(bytes.size() <= kCallerBytes, "the input fits the caller's memory");
  bytes.copy(kEnd - bytes.size(), bytes.size());
  return std::bit_cast<std::uint64_t>(kEnd - bytes.size());
}

sandbox::Call own_call(int number, std::uint64_t first_path = 0, std::uint64_t second_path = 0) {
  return {-1,
          {.pid = static_cast<std::uint32_t>(getpid()),
           .data = {.nr = number, .args = {3, first_path, 4, second_path}}}};
}

// The first byte says how much to lengthen the path by, so that short inputs reach the limit.
bool check_rename_paths(std::string_view input) {
  if (input.empty()) return false;
  const std::string memory =
      std::string(32 * std::size_t{static_cast<std::uint8_t>(input[0])}, 'a').append(input, 1);
  const std::uint64_t address = in_callers_memory(memory);
  std::optional<sandbox::RenameCall> seen;
  const sandbox::RenameHelper note = [&seen](const sandbox::Call&,
                                             const sandbox::RenameCall& rename) {
    seen = rename;
    return std::nullopt;
  };
  const std::size_t length = memory.find('\0');
  const std::size_t half = std::min(length, memory.size()) / 2;
  sandbox::rename_handlers({note}).at(SYS_renameat2)(
      own_call(SYS_renameat2, address, address + half));
  expect(seen.has_value() == (length < PATH_MAX), "a path is read if the kernel would take it");
  expect(!seen || (seen->from == memory.substr(0, length) && seen->to == seen->from.substr(half)),
         "a path is read as the kernel reads it");
  return seen.has_value();
}

bool check_socket_address(std::string_view bytes) try {
  const SocketAddress address = sandbox::read_address(
      own_call(SYS_connect), in_callers_memory(bytes), static_cast<int>(bytes.size()));
  if (const auto endpoint = Endpoint::from(address.get(), address.length)) {
    const SocketAddress again = endpoint->for_family(address.family());
    expect(Endpoint::from(again.get(), again.length) == endpoint, "it survives being written");
    return true;
  }
  const std::string path = sandbox::file_named_by(address);
  const std::string_view given = bytes.substr(std::min(sizeof(sa_family_t), bytes.size()));
  expect(address.family() != AF_UNIX || path == given.substr(0, given.find('\0')),
         "the file that is checked is the one that is named");
  if (const std::optional<sandbox::DescriptorPath> own = sandbox::DescriptorPath::parse(path)) {
    const std::string link = "/proc/self/fd/" + std::to_string(own->number);
    expect(own->number >= 0 && (path == link || path == link + "/" + own->rest),
           "a descriptor has the one name that /proc gives it");
  }
  return !path.empty();
} catch (const sandbox::CallFailed&) {
  expect(bytes.size() > sizeof(sockaddr_storage), "only an address that is too long is refused");
  return false;
}

// Walks control messages as the kernel does, and counts the descriptors that it would pass.
std::size_t descriptors_passed_by(std::string_view controls) {
  std::size_t count = 0;
  while (controls.size() >= sizeof(cmsghdr)) {
    cmsghdr head{};
    std::memcpy(&head, controls.data(), sizeof head);
    expect(head.cmsg_len >= sizeof head && CMSG_ALIGN(head.cmsg_len) <= controls.size(),
           "each message is whole");
    const bool is_sockets = head.cmsg_level == SOL_SOCKET;
    expect(!is_sockets || head.cmsg_type == SCM_RIGHTS, "no credential or mark gets through");
    for (std::size_t at = sizeof head; is_sockets && at + 4 <= head.cmsg_len; at += 4, ++count) {
      expect(std::memcmp(&controls[at], &kLentDescriptor, 4) == 0,
             "the caller cannot name a descriptor of the supervisor's");
    }
    controls.remove_prefix(CMSG_ALIGN(head.cmsg_len));
  }
  expect(controls.empty(), "nothing follows the last message");
  return count;
}

bool check_control_messages(std::string_view given) {
  std::size_t borrowed = 0;
  const auto borrow = [&borrowed](int) {
    ++borrowed;
    return kLentDescriptor;
  };
  std::string controls;
  try {
    controls = sandbox::rebuild_controls(given, borrow);
  } catch (const sandbox::CallFailed&) {
    return false;
  }
  expect(descriptors_passed_by(controls) == borrowed, "each descriptor is passed once");
  expect(sandbox::rebuild_controls(controls, borrow) == controls,
         "rebuilding twice changes nothing");
  return !controls.empty();
}

template <typename Value>
std::string bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string control_message(int level, int type) {
  return bytes_of(cmsghdr{CMSG_LEN(sizeof(int)), level, type}) + bytes_of(std::array{5, 0});
}

}  // namespace

Target calls_part() {
  const std::string local = bytes_of(sa_family_t{AF_UNIX});
  const std::string rights = control_message(SOL_SOCKET, SCM_RIGHTS);
  const std::string credentials = control_message(SOL_SOCKET, SCM_CREDENTIALS);
  return {{{'p', check_rename_paths, {"\0a/b\0c"s, "\177a\0"s}},
           {'a',
            check_socket_address,
            {local + "/a\0b"s, local + "/proc/self/fd/3/a", bytes_of(sockaddr_in{AF_INET, 80}),
             bytes_of(sockaddr_in6{AF_INET6, 80})}},
           {'c',
            check_control_messages,
            {rights, credentials + rights + control_message(IPPROTO_IP, IP_TTL)}}},
          {"/proc/self/fd/", rights, credentials, control_message(SOL_SOCKET, SO_MARK)}};
}

}  // namespace corral::fuzz
