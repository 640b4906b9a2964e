#pragma once

// Making things in the sandbox's own folders. The private home is one, and an earlier command may
// have left anything there, so what is in the way is moved aside and no link is followed.

#include <string>
#include <string_view>

#include "base/fd.h"
#include "plan/launch_spec.h"

namespace corral::sandbox {

Fd make_private_folder(int top, std::string_view path);
Fd make_private_file(int top, std::string_view path);  // as a place to mount on
void make_private_link(int top, std::string_view path, const std::string& target);

// The plan's start-up files and the agent's first settings.
void furnish_home(int home, const plan::LaunchSpec& spec);

}  // namespace corral::sandbox
