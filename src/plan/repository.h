#pragma once

#include "plan/plan.h"

namespace corral::plan {

// Sets git and gh up for the repository, and says what the run may do to it.
void plan_repository(const policy::RepositoryGrant& grant, Plan& plan);

}  // namespace corral::plan
