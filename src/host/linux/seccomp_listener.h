#pragma once

namespace corral::host {

// Whether this process has inherited a seccomp filter with a listener, as every process has under
// WSL's mirrored networking. The kernel then refuses it a second.
bool has_other_seccomp_listener();

}  // namespace corral::host
