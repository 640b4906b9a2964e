#pragma once

// corral holds back the signals that would end it while it has a run to clear up. So whatever waits
// for a reader must ask here, or a stalled one would keep corral alive for good.

#include <chrono>
#include <string_view>

namespace corral {

inline constexpr std::chrono::milliseconds kSignalCheckInterval{250};

// For SIGTERM or SIGHUP, once it has been taken and so is pending no longer.
void note_told_to_end();

// Whether SIGINT, SIGTERM, SIGHUP or SIGQUIT is pending, or one was noted two seconds ago.
bool is_told_to_end();

// As write_all(), which uses this for standard error. It fails with EINTR if corral is told to end
// while the reader takes nothing.
bool write_unless_told_to_end(int fd, std::string_view bytes);

}  // namespace corral
