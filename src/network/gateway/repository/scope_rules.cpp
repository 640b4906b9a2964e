#include "network/gateway/repository/scope_rules.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/git_names.h"
#include "base/text.h"
#include "policy/glob.h"

namespace corral::network {

bool has_word(std::string_view words, std::string_view word) {
  return std::ranges::count(split(words, ' '), word) > 0;
}

bool is_scoped_repository(const protocol::wire::RepositoryScope& scope, std::string_view path) {
  return scope.ignores_case ? lowercase(path) == lowercase(scope.path) : path == scope.path;
}

BranchMatch match_branch(const protocol::wire::RepositoryScope& scope, std::string_view branch) {
  if (!is_branch_name(branch)) return BranchMatch::None;
  if (std::ranges::count(scope.branches, branch) > 0) return BranchMatch::ByName;
  const auto matches = [&](const std::string& pattern) {
    return policy::matches_name(pattern, branch);
  };
  return std::ranges::any_of(scope.branches, matches) ? BranchMatch::ByGlob : BranchMatch::None;
}

std::string why_not_writable(const protocol::wire::RepositoryScope& scope, std::string_view branch,
                             std::string_view default_branch) {
  const BranchMatch match = match_branch(scope, branch);
  if (match == BranchMatch::None) {
    return fmt::format("this run may change only --branch {}",
                       excerpt(join(scope.branches, ", --branch ")));
  }
  const std::string name = lowercase(branch);
  const bool is_default = default_branch.empty() ? name == "main" || name == "master"
                                                 : name == lowercase(default_branch);
  if (match == BranchMatch::ByName || !is_default) return "";
  return fmt::format("the default branch is writable only by name: --branch {}", excerpt(branch));
}

bool is_granted(const protocol::wire::RepositoryScope& scope, std::string_view grant) {
  return grant.empty() || std::ranges::count(scope.grants, grant) > 0;
}

void require_grant(const protocol::wire::RepositoryScope& scope, std::string_view grant) {
  if (!is_granted(scope, grant)) {
    refuse_by_scope(fmt::format("it needs \"{}\" under github.permissions", grant));
  }
}

void require_own_head(const protocol::wire::RepositoryScope& scope, std::string_view head) {
  const std::size_t colon = head.rfind(':');
  const std::string owner = lowercase(scope.path.substr(0, scope.path.find('/')));
  if (colon != std::string_view::npos && lowercase(head.substr(0, colon)) != owner) {
    refuse_by_scope("it names a branch of another repository");
  }
}

void refuse_approval(const protocol::ValueTree& event) {
  if (!event.is_null() && event.text != "COMMENT" && event.text != "REQUEST_CHANGES") {
    refuse_by_scope("a review may comment or request changes, but not approve");
  }
}

}  // namespace corral::network
