#pragma once

// The watchdog's meters on Linux. They are made in init, before the command exists.

#include <memory>
#include <vector>

#include "sandbox/linux/init/limits/limiter.h"
#include "sandbox/linux/init/limits/proc.h"
#include "sandbox/watchdog/meter.h"
#include "sandbox/watchdog/write_meter.h"

namespace corral::sandbox {

// With `has_engine` all growth of the host's shared memory counts, as a container can keep a tmpfs
// where init cannot look.
// In bytes. At or below `limit` the figure may be too high, as only there precision is not needed.
std::unique_ptr<Meter> make_memory_meter(const Proc& proc, const Fd& temporary, std::uint64_t limit,
                                         bool has_engine);

// A clock that every descendant inherits and that runs from the command's exec. Many distributions
// allow it only to root; then it is empty.
Fd open_task_clock();

// In microseconds. `cgroup_stat` is the cgroup's cpu.stat, or null.
std::unique_ptr<Meter> make_cpu_meter(const Proc& proc, const Fd* cgroup_stat, Fd task_clock,
                                      std::uint64_t limit);

// Processes and threads.
std::unique_ptr<Meter> make_task_meter(const Proc& proc);

// How many processes have taken the last descriptor that they may have.
std::unique_ptr<Meter> make_descriptor_meter(const Proc& proc, std::uint64_t max_fds);

// In bytes.
std::unique_ptr<Meter> make_disk_meter(const Proc& proc, const Fd& temporary,
                                       const Limiter::Storage& storage);

// For the file system of `roots`. `reaped_io` is init's own /proc/self/io, which counts all that it
// has reaped.
std::unique_ptr<WriteMeter> make_write_meter(const Proc& proc, const Fd& reaped_io,
                                             std::vector<Fd> roots);

}  // namespace corral::sandbox
