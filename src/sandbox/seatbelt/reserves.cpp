#include "sandbox/seatbelt/reserves.h"

#include <sys/stat.h>

#include <map>
#include <set>

#include "base/files.h"
#include "sandbox/seatbelt/system.h"
#include "sandbox/writable_places.h"

namespace corral::sandbox {
namespace {

// macOS counts what each living process has written, though not to which volume. APFS has no fixed
// number of inodes.
class MembersWriteMeter final : public WriteMeter {
 public:
  explicit MembersWriteMeter(Members& members) : members_(members) {}

  void restart() override {
    add_new_writes();
    written_ = 0;
  }

  std::optional<bool> has_taken_over(const DiskAmount& allowed) override {
    add_new_writes();
    return written_ > allowed.bytes;
  }

 private:
  void add_new_writes() {
    decltype(last_) now;
    for (const pid_t member : members_.list()) {
      const std::optional<ProcessUse> use = process_use(member);
      if (!use) continue;
      now[{member, use->started}] = use->written;
      written_ += use->written - std::min(use->written, last_[{member, use->started}]);
    }
    last_ = std::move(now);
  }

  Members& members_;
  std::map<std::pair<pid_t, std::uint64_t>, std::uint64_t> last_;
  std::uint64_t written_ = 0;
};

}  // namespace

std::list<ReserveWatch> watch_volumes(EventLoop& loop, const plan::LaunchSpec& spec,
                                      const RunFolder& folder, Members& members,
                                      const std::function<void()>& over) {
  std::list<ReserveWatch> watches;
  const std::optional<std::uint64_t> asked = asked_reserve(spec.limits);
  if (asked == 0U) return watches;
  std::vector<WritablePlace> locations = writable_places(spec);
  locations.push_back({folder.path(), folder.path()});
  std::set<dev_t> volumes;
  for (const WritablePlace& place : locations) {
    Fd opened(open(place.on_host.c_str(), kPathOnly | O_CLOEXEC));
    struct stat status {};
    if (!opened || fstat(opened.get(), &status) < 0 || !volumes.insert(status.st_dev).second)
      continue;
    watches.emplace_back(loop, ReserveWatch::Place{place.on_host, std::move(opened)}, asked,
                         std::make_unique<MembersWriteMeter>(members), over);
  }
  return watches;
}

}  // namespace corral::sandbox
