#pragma once

// How the engine says why it cannot work: as an answer that the caller's docker prints.

#include <string_view>

namespace corral::sandbox {

void refuse_request(int caller, std::string_view why);

// To one caller, if any waits.
void refuse_caller(int listener, std::string_view why);

// Until the run ends. If the file server has left a reason on its link, that comes first.
[[noreturn]] void refuse_all_callers(int listener, int file_server, std::string_view why);

}  // namespace corral::sandbox
