#include "sandbox/linux/late_covers.h"

#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <functional>
#include <limits>

#include "base/error.h"
#include "base/files.h"
#include "base/numbers.h"

namespace corral::sandbox {
namespace {

// init begins with this and a descriptor of the sandbox's /proc. A request is a mount's kind and
// path, with a descriptor of its text, and the answer is one of these two.
constexpr std::string_view kCoverDone = "y";
constexpr std::string_view kNothingToCover = "n";

std::uint64_t io_count(std::string_view text, std::string_view label) {
  const std::size_t at = text.find(label);
  if (at == std::string_view::npos) return 0;
  return number_at_start<std::uint64_t>(text.substr(at + label.size())).value_or(0);
}

// A pipe would not hold a long text until init reads it.
Fd file_with_text(std::string_view text) {
  Fd file(check(memfd_create("cover", MFD_CLOEXEC), "make a masked file"));
  if (!write_all(file.get(), text)) throw_errno("make a masked file");
  check(lseek(file.get(), 0, SEEK_SET), "make a masked file");
  return file;
}

class LateCoverClient final : public LateCovers {
 public:
  LateCoverClient(Channel init, const std::string& project) : init_(std::move(init)) {
    struct statfs system {};
    is_on_disk_ = statfs(project.c_str(), &system) == 0 && system.f_type != TMPFS_MAGIC;
  }

  bool cover(const plan::Mount& mount) override {
    greet();
    const Fd text = file_with_text(mount.source);
    Channel::Message answer;
    return init_.send(static_cast<char>(mount.kind) + mount.path, std::array{text.get()}) ==
               Channel::Status::Done &&
           init_.receive(answer) == Channel::Status::Done && answer.bytes == kCoverDone;
  }

  // A process that has been waited for counts in its parent. Children are read first, so that one
  // that ends meanwhile is counted twice rather than not at all.
  std::optional<Written> written() override {
    greet();
    if (!processes_) return std::nullopt;
    std::vector<unsigned> pids;
    for (const FolderEntry& entry : entries_if_listed(processes_.get())) {
      const unsigned pid = number_at_start<unsigned>(entry.name).value_or(0);
      if (pid > 1) pids.push_back(pid);
    }
    std::ranges::sort(pids, std::greater());
    Written sum;
    bool is_told = false;
    for (const unsigned pid : pids) {
      const auto text = read_file(std::to_string(pid) + "/io", 4096, processes_.get());
      if (!text && errno != ENOENT && errno != ESRCH && !is_corrals_own(pid)) return std::nullopt;
      if (!text) continue;
      is_told = true;
      sum.to_anything += io_count(*text, "\nwchar: ");
      sum.to_new_pages += io_count(*text, is_on_disk_ ? "\nwrite_bytes: " : "\nwchar: ");
    }
    return is_told ? std::optional(sum) : std::nullopt;
  }

 private:
  // The spawner writes nothing, and what an engine's containers write counts as the host's. So a
  // process that passes for one of these only has its own new matches covered.
  [[nodiscard]] bool is_corrals_own(unsigned pid) const {
    struct stat status {};
    const std::string name = std::to_string(pid);
    return (fstatat(processes_.get(), name.c_str(), &status, 0) == 0 &&
            status.st_uid != geteuid()) ||
           read_file(name + "/comm", 64, processes_.get()).value_or("").starts_with("corral-");
  }

  void greet() {
    if (std::exchange(has_greeted_, true)) return;
    Channel::Message greeting;
    if (init_.receive(greeting) == Channel::Status::Done && !greeting.fds.empty()) {
      processes_ = std::move(greeting.fds.front());
    }
  }

  Channel init_;
  Fd processes_;
  bool has_greeted_ = false;
  bool is_on_disk_ = false;
};

}  // namespace

std::unique_ptr<LateCovers> ask_for_late_covers(Channel init, const std::string& project) {
  return std::make_unique<LateCoverClient>(std::move(init), project);
}

LateCoverServer::LateCoverServer(const Channel& supervisor, Root& root, EventLoop& loop)
    : supervisor_(supervisor), root_(root) {
  if (supervisor.fd() < 0) return;
  const Fd processes(check(open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC), "open /proc"));
  if (supervisor.send(kCoverDone, std::array{processes.get()}) != Channel::Status::Done) {
    throw_errno("offer covers for new files");
  }
  readable_ = loop.on_readable(supervisor.fd(), [this] { serve(); });
}

// Were the supervisor to stop asking, because it failed, new files would stay open.
void LateCoverServer::serve() {
  Channel::Message request;
  if (supervisor_.receive(request) != Channel::Status::Done || request.fds.empty()) {
    throw Error("new files can no longer be covered");
  }
  std::optional<std::string> text =
      read_all(request.fds.front().get(), std::numeric_limits<int>::max());
  if (!text) throw_errno("read a masked file");
  const bool is_covered =
      root_.cover_late({.kind = static_cast<plan::Mount::Kind>(request.bytes.front()),
                        .path = request.bytes.substr(1),
                        .source = std::move(*text)});
  supervisor_.send(is_covered ? kCoverDone : kNothingToCover);
}

}  // namespace corral::sandbox
