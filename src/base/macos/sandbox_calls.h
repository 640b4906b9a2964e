// Seatbelt's calls. libSystem exports them, and no public header declares them.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <string>

extern "C" {
int sandbox_init_with_parameters(const char* profile, std::uint64_t flags,
                                 const char* const* parameters, char** error);
void sandbox_free_error(char* error);
int sandbox_check(pid_t process, const char* operation, int filter, ...);
extern const int SANDBOX_CHECK_NO_REPORT;
}

namespace corral {

inline constexpr int kSandboxFilterPath = 1;

// Confines this process and all that it starts. Throws if the profile is not accepted.
void enter_seatbelt(const std::string& profile,
                    const std::map<std::string, std::string>& parameters = {});

}  // namespace corral
