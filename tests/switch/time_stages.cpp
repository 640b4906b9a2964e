// Linked into the test-only binary alone: CORRAL_TEST_STAGES names a file of 4,096 zero bytes,
// which gets the time at which each stage of a launch ended.

#include <fcntl.h>
#include <sys/mman.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "base/fd.h"
#include "base/test_switches.h"

namespace corral {
namespace {

// bench/stages.py reads this layout.
struct StageLog {
  struct Entry {
    std::int64_t nanoseconds;
    std::array<char, 56> name;
  };
  alignas(64) std::atomic<std::size_t> count;
  alignas(64) std::array<Entry, 63> entries;
};

// A shared mapping reaches the command's process without a descriptor.
StageLog* map_stage_log() {
  const char* const path = std::getenv("CORRAL_TEST_STAGES");
  if (path == nullptr) return nullptr;
  const Fd file(open(path, O_RDWR | O_CLOEXEC));
  void* const log =
      mmap(nullptr, sizeof(StageLog), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  return log == MAP_FAILED ? nullptr : static_cast<StageLog*>(log);
}

StageLog* const kStageLog = map_stage_log();

}  // namespace

void end_stage(const char* name) {
  if (kStageLog == nullptr) return;
  const std::size_t index = kStageLog->count++;
  if (index >= kStageLog->entries.size()) return;
  StageLog::Entry& entry = kStageLog->entries[index];
  const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
  entry.nanoseconds = now.count();
  std::string_view(name).copy(entry.name.data(), entry.name.size());
}

}  // namespace corral
