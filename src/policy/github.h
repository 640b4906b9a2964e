#pragma once

// Reading and layering `github`, and turning --repo and --branch into rules.

#include "policy/keys.h"

namespace corral::policy {

KeyReader read_github;
KeyReader read_repo_flag;
KeyReader read_branch_flag;

KeyMerger merge_github;
WideningFinder find_github_widenings;

// In every run, so that no glob passes the variable of any repository's token.
void withhold_token_variables(Policy& policy);

// Sets policy.repository, and allows its hosts. Throws if the rest of the policy contradicts that.
void grant_repository(Policy& policy, const Setting<RepositoryName>& repository);

}  // namespace corral::policy
