#pragma once

// What ties a GraphQL request to one repository, as far as its text shows.

#include <string>
#include <vector>

#include "protocol/graphql.h"
#include "protocol/repository_scope.h"

namespace corral::network {

// An object that the request names by its id, which must turn out to be the repository's.
struct NamedNode {
  enum class Use { Read, Write, MergeInto, MoveHead };

  std::string id;
  Use use = Use::Read;
};

// What only the server can confirm.
struct GraphqlClaims {
  std::vector<NamedNode> nodes;
  std::vector<std::string> branches;  // that must be writable
};

inline constexpr std::size_t kMaxNamedNodes = 100;  // as many as GitHub looks up at once

// Throws a Refusal.
GraphqlClaims check_graphql(const protocol::wire::RepositoryScope& scope,
                            const protocol::GraphqlRequest& request);

}  // namespace corral::network
