#pragma once

// Reading and layering `github`, and turning --repo and --branch into rules.

#include "policy/keys.h"

namespace corral {

KeyReader read_github;
KeyReader read_repo_flag;
KeyReader read_branch_flag;

void merge_github(GithubSettings& all, const GithubSettings& later);

// Each permission that is wider than it is `below`.
std::vector<Setting<std::string>> github_widenings(const GithubSettings& layer,
                                                   const GithubSettings& below);

// In every run, so that no glob passes the variable of any repository's token.
void withhold_token_variables(Policy& policy);

// Sets policy.repository, and allows its hosts. Throws if the rest of the policy contradicts that.
void grant_repository(Policy& policy, const Setting<RepositoryName>& repository);

}  // namespace corral
