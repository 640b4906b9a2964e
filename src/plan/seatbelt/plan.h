// The last step of compiling, for the settings that differ between platforms.
#pragma once

#include "plan/plan.h"

namespace corral::plan {

// Throws for a setting that macOS cannot enforce.
void refuse_beyond_macos(const policy::Policy& policy);

// Fills in `plan.launch.seatbelt`, and says in the rows what enforces each rule on macOS.
void plan_seatbelt(const policy::Policy& policy, const host::HostFacts& host, Plan& plan);

// Parts of the above.
void plan_loopback(const policy::Policy& policy, Plan& plan);
void describe_for_macos(Plan& plan);

// On Linux: rows for the settings that only macOS needs.
void describe_idle_macos_settings(const policy::Policy& policy, Plan& plan);

}  // namespace corral::plan
