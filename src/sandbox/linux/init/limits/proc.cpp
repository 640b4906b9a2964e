#include "sandbox/linux/init/limits/proc.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"
#include "sandbox/linux/init/limits/tree_walk.h"

namespace corral::sandbox {
namespace {

constexpr std::size_t kLargestProcFile = 64 << 20;  // `maps`, with every mapping a process may have

void add_if_nameless(std::vector<struct statx>& files, int folder, const char* name) {
  struct statx file {};
  const int flags = AT_EMPTY_PATH | AT_STATX_DONT_SYNC;
  if (statx(folder, name, flags, STATX_BASIC_STATS | STATX_MNT_ID, &file) == 0 &&
      S_ISREG(file.stx_mode) && file.stx_nlink == 0) {
    files.push_back(file);
  }
}

}  // namespace

std::uint64_t leading_number(std::string_view text, int base) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return number_at_start<std::uint64_t>(text, base).value_or(0);
}

std::uint64_t keyed_number(std::string_view text, std::string_view key) {
  for (std::size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    if (at == 0 || text[at - 1] == '\n') return leading_number(text.substr(at + key.size()));
  }
  return 0;
}

std::optional<ProcessTimes> ProcessTimes::parse(std::string_view stat) {
  // proc(5) numbers the fields from 1. The second is a name that can hold anything.
  enum Field : std::uint8_t { User = 14, System, ChildUser, ChildSystem, Started = 22 };
  const auto fields = split(stat.substr(stat.rfind(')') + 1), ' ');
  if (fields.size() < Started) return std::nullopt;
  const auto field = [&fields](Field number) { return leading_number(fields[number - 3]); };
  return ProcessTimes{field(User) + field(System), field(ChildUser) + field(ChildSystem),
                      field(Started)};
}

std::optional<NamedMapping> NamedMapping::parse(std::string_view line) {
  enum Field : std::uint8_t { Range, Rights, Offset, Device, Inode, Name };
  const std::vector<std::string_view> fields = split(line, ' ');
  if (fields.size() <= Name) return std::nullopt;
  const auto hex_pair = [](std::string_view text, char separator) {
    return std::pair(leading_number(text, 16),
                     leading_number(text.substr(text.find(separator) + 1), 16));
  };
  const auto [driver, unit] = hex_pair(fields[Device], ':');
  const auto [start, end] = hex_pair(fields[Range], '-');
  const std::uint64_t size = end - start;
  const std::uint64_t offset = leading_number(fields[Offset], 16);
  return NamedMapping{makedev(static_cast<unsigned>(driver), static_cast<unsigned>(unit)),
                      leading_number(fields[Inode]), offset + size,
                      fields[Name].starts_with("/SYSV")};
}

std::string reread(const Fd& file) {
  std::string text(4096, '\0');
  text.resize(check(pread(file.get(), text.data(), text.size(), 0), "read the use of resources"));
  return text;
}

rusage reaped_usage() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  return usage;
}

std::uint64_t cpu_microseconds(const rusage& usage) {
  return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1'000'000 + usage.ru_utime.tv_usec +
         usage.ru_stime.tv_usec;
}

Proc::Proc() : root_(check(::open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC), "open /proc")) {}

Fd Proc::open(const char* name) const {
  return Fd(check(openat(root_.get(), name, O_RDONLY | O_CLOEXEC), "open /proc's", name));
}

std::vector<int> Proc::numbers_in(const std::string& folder) const {
  std::vector<int> numbers;
  const auto entries = list_folder(root_.get(), folder);
  if (!entries) return numbers;
  for (const FolderEntry& entry : *entries) {
    const bool numeric = entry.name[0] >= '0' && entry.name[0] <= '9';
    if (numeric) numbers.push_back(static_cast<int>(leading_number(entry.name)));
  }
  return numbers;
}

std::vector<pid_t> Proc::processes() const {
  std::vector<pid_t> found = numbers_in(".");
  if (found.empty()) throw_errno("list the sandbox's processes in /proc");
  if (std::erase(found, 1) == 0) throw Error("cannot list the sandbox's processes in /proc");
  std::ranges::reverse(found);
  return found;
}

std::string Proc::read(pid_t task, std::string_view name) const {
  const std::string path = fmt::format("{}/{}", task, name);
  const Fd file(openat(root_.get(), path.c_str(), O_RDONLY | O_CLOEXEC));
  return file ? read_all(file.get(), kLargestProcFile).value_or("") : "";
}

std::uint64_t Proc::thread_count(pid_t process) const {
  struct stat folder {};
  if (fstatat(root_.get(), fmt::format("{}/task", process).c_str(), &folder, 0) < 0) return 0;
  return folder.st_nlink - 2;
}

pid_t Proc::other_thread(pid_t process) const {
  const std::vector<pid_t> threads = numbers_in(fmt::format("{}/task", process));
  return threads.size() > 1 ? threads[1] : process;
}

bool Proc::has_descriptor(pid_t task, std::uint64_t number) const {
  return faccessat(root_.get(), fmt::format("{}/fdinfo/{}", task, number).c_str(), F_OK,
                   AT_EACCESS) == 0;
}

std::vector<struct statx> Proc::nameless_files(pid_t task) const {
  const std::string path = fmt::format("{}/fd", task);
  const Fd folder(openat(root_.get(), path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  std::vector<struct statx> files;
  if (!folder) {
    borrow_descriptors(task, [&](int copy) { add_if_nameless(files, copy, ""); });
    return files;
  }
  for (const int number : numbers_in(path)) {
    add_if_nameless(files, folder.get(), std::to_string(number).c_str());
  }
  return files;
}

std::vector<struct statx> Proc::written_files(pid_t process) const {
  std::vector<struct statx> files;
  borrow_descriptors(process, [&](int copy) {
    struct statx file {};
    if ((fcntl(copy, F_GETFL) & O_ACCMODE) != O_RDONLY && look_at(copy, "", file) &&
        S_ISREG(file.stx_mode)) {
      files.push_back(file);
    }
  });
  return files;
}

// The `fd` folder of a process that is not dumpable belongs to the host's root, but init may still
// trace the process, and so copy its descriptors.
void Proc::borrow_descriptors(pid_t task, const std::function<void(int copy)>& use) const {
  const Fd process(static_cast<int>(syscall(SYS_pidfd_open, task, 0)));
  if (!process) return;
  for (const int number : numbers_in(fmt::format("{}/fdinfo", task))) {
    const Fd copy(static_cast<int>(syscall(SYS_pidfd_getfd, process.get(), number, 0)));
    if (copy) use(copy.get());
  }
}

std::optional<pid_t> Round::next() {
  if (!under_way_) left_ = proc_.processes();
  under_way_ = !left_.empty();
  if (!under_way_) return std::nullopt;
  const pid_t oldest = left_.back();
  left_.pop_back();
  return oldest;
}

}  // namespace corral::sandbox
