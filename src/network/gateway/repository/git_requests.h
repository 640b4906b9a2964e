#pragma once

#include <optional>
#include <string>

#include "network/gateway/repository/forge.h"
#include "protocol/git_wire.h"

namespace corral::network {

// A path of git's smart protocol or of Git LFS, in the scope's repository.
struct GitRoute {
  std::string root;  // "/acme/shop.git"
  std::string rest;  // "/info/refs"
};

// Only one spelling counts, so no server can read another repository into it.
std::optional<GitRoute> find_git_route(const protocol::wire::RepositoryScope& scope,
                                       std::string_view method,
                                       const protocol::RequestTarget& target);

// Whether the verdict on a push depends on which branch is the default one.
bool relies_on_glob(const protocol::wire::RepositoryScope& scope,
                    const protocol::PushCommands& push);

// Nothing if the scope allows all of the push. May throw a Refusal.
std::optional<OwnAnswer> rejection_of(const protocol::wire::RepositoryScope& scope,
                                      const protocol::PushCommands& push,
                                      std::string_view default_branch);

// Admits the request, or answers a push with git's own kind of rejection. May throw a Refusal.
Task<std::optional<OwnAnswer>> judge_git_request(Forge& forge, GitRoute route);

}  // namespace corral::network
