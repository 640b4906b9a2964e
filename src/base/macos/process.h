#pragma once

namespace corral {

// To the most that the kernel gives one process, which is less than the hard limit says.
void raise_descriptor_limit();

// From here on no debugger can attach, and no core dump is written.
void refuse_debuggers();

}  // namespace corral
