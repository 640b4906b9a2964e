// What corral, its libraries and GCC's runtime use of a C library newer than glibc 2.28. A portable
// build is compiled as any other, and links this in. If its link lacks a function, add it here.

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/mount.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <span>

namespace {

template <typename... Arguments>
int kernel(long number, Arguments... arguments) {
  return static_cast<int>(syscall(number, arguments...));
}

struct Search {
  std::uintptr_t address;
  dl_find_object* result;
};

int look_in_object(dl_phdr_info* object, std::size_t /*size*/, void* data) {
  const Search& search = *static_cast<Search*>(data);
  dl_find_object found{};
  bool holds_address = false;
  for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    const std::uintptr_t start = object->dlpi_addr + segment.p_vaddr;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
    if (segment.p_type == PT_GNU_EH_FRAME) found.dlfo_eh_frame = reinterpret_cast<void*>(start);
    if (segment.p_type == PT_LOAD && search.address - start < segment.p_memsz) holds_address = true;
  }
  if (holds_address) *search.result = found;
  return holds_address ? 1 : 0;
}

std::chrono::nanoseconds since_epoch(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

std::chrono::nanoseconds now_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return since_epoch(time);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {

// Zero is always safe: the C++ library then counts references atomically.
char __libc_single_threaded = 0;

// For the unwinder, which reads only the place of the frame table.
int _dl_find_object(void* address, dl_find_object* result) noexcept {
  Search search{reinterpret_cast<std::uintptr_t>(address), result};
  return dl_iterate_phdr(look_in_object, &search) == 1 ? 0 : -1;
}

std::uint32_t arc4random() noexcept {
  std::uint32_t value = 0;
  if (getentropy(&value, sizeof value) < 0) std::abort();
  return value;
}

// The older call waits on the calendar's clock. So setting that clock moves the end of a wait that
// has begun.
int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                           const timespec* deadline) {
  const auto end = now_on(CLOCK_REALTIME) + (since_epoch(*deadline) - now_on(clock));
  const timespec on_calendar{end.count() / std::nano::den, end.count() % std::nano::den};
  return pthread_cond_timedwait(condition, mutex, &on_calendar);
}

pid_t gettid() noexcept {
  return kernel(SYS_gettid);
}

int close_range(unsigned first, unsigned last, int flags) noexcept {
  return kernel(SYS_close_range, first, last, flags);
}

void closefrom(int first) noexcept {
  if (close_range(first, ~0U, 0) < 0) std::abort();
}

int fsopen(const char* kind, unsigned flags) noexcept {
  return kernel(SYS_fsopen, kind, flags);
}

int fsconfig(int system, unsigned command, const char* key, const void* value, int extra) noexcept {
  return kernel(SYS_fsconfig, system, command, key, value, extra);
}

int fsmount(int system, unsigned flags, unsigned attributes) noexcept {
  return kernel(SYS_fsmount, system, flags, attributes);
}

int open_tree(int folder, const char* name, unsigned flags) noexcept {
  return kernel(SYS_open_tree, folder, name, flags);
}

int move_mount(int from_folder, const char* from, int to_folder, const char* to,
               unsigned flags) noexcept {
  return kernel(SYS_move_mount, from_folder, from, to_folder, to, flags);
}

int mount_setattr(int folder, const char* name, unsigned flags, mount_attr* attributes,
                  std::size_t size) noexcept {
  return kernel(SYS_mount_setattr, folder, name, flags, attributes, size);
}

// glibc 2.28 has the next two, but it refuses the flag of one and imitates those of the other.
// The linker's --wrap sends the calls here.

int __wrap_fchmodat(int folder, const char* name, mode_t mode, int flags) {
  if (flags == 0) return kernel(SYS_fchmodat, folder, name, mode);
  const int file = kernel(SYS_openat, folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
  if (file < 0) return -1;
  std::array<char, 32> handle{};
  std::snprintf(handle.data(), handle.size(), "/proc/self/fd/%d", file);
  struct stat status {};
  int result = fstat(file, &status);
  if (result == 0 && S_ISLNK(status.st_mode)) {
    errno = EOPNOTSUPP;
    result = -1;
  }
  if (result == 0) result = kernel(SYS_fchmodat, AT_FDCWD, handle.data(), mode);
  const int reason = errno;
  close(file);
  errno = reason;
  return result;
}

int __wrap_faccessat(int folder, const char* name, int mode, int flags) {
  return flags == 0 ? kernel(SYS_faccessat, folder, name, mode)
                    : kernel(SYS_faccessat2, folder, name, mode, flags);
}
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
