#pragma once

namespace corral {

// Does nothing. The tests' second binary has a version of its own, which notes the time for
// `bench/run stages`. A name is "PROCESS: STAGE", and marks that stage's end.
void end_stage(const char* name);

}  // namespace corral
