#pragma once

#include <optional>
#include <string>

#include "network/gateway/repository/forge.h"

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

// Admits the request, or answers a push with git's own kind of rejection. May throw a Refusal.
Task<std::optional<OwnAnswer>> judge_git_request(Forge& forge, GitRoute route);

}  // namespace corral::network
