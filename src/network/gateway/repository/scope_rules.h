#pragma once

// What git, REST and GraphQL requests are all held to.

#include <string>
#include <string_view>

#include "network/gateway/connection.h"
#include "protocol/repository_scope.h"
#include "protocol/value_tree.h"

namespace corral::network {

[[noreturn]] inline void refuse_by_scope(std::string reason) {
  throw Refusal(Refusal::Cause::Policy, std::move(reason));
}

// Whether a list of words, each between spaces, has this one.
bool has_word(std::string_view words, std::string_view word);

bool is_scoped_repository(const protocol::wire::RepositoryScope& scope, std::string_view path);

enum class BranchMatch { None, ByGlob, ByName };

BranchMatch match_branch(const protocol::wire::RepositoryScope& scope, std::string_view branch);

// Empty if the branch may be changed. `default_branch` matters only for a match by a glob, and is
// empty for a repository with no commit.
std::string why_not_writable(const protocol::wire::RepositoryScope& scope, std::string_view branch,
                             std::string_view default_branch);

bool is_granted(const protocol::wire::RepositoryScope& scope, std::string_view grant);

// These throw a Refusal.
void require_grant(const protocol::wire::RepositoryScope& scope, std::string_view grant);
// "OWNER:BRANCH" names a branch of a fork.
void require_own_head(const protocol::wire::RepositoryScope& scope, std::string_view head);
// An approval can set off a merge.
void refuse_approval(const protocol::ValueTree& event);

}  // namespace corral::network
