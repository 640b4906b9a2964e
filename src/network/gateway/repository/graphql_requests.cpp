#include "network/gateway/repository/graphql_requests.h"

#include <fmt/format.h>

#include "base/json.h"
#include "base/text.h"
#include "network/gateway/repository/graphql_rules.h"

namespace corral::network {
namespace {

// An id is opaque, so the server is asked whose it is.
constexpr std::string_view kOwnersQuery =
    "query CorralOwners($ids: [ID!]!) { nodes(ids: $ids) { __typename"
    " ... on Repository { nameWithOwner }"
    " ... on RepositoryNode { repository { nameWithOwner } }"
    " ... on PullRequestReviewThread { repository { nameWithOwner } }"
    " ... on IssueComment { pullRequest { id } }"
    " ... on PullRequest { baseRefName headRefName isCrossRepository } } }";

std::string owners_request(const std::vector<NamedNode>& nodes) {
  Json ids = Json::array();
  for (const NamedNode& node : nodes) ids.push(excerpt(node.id));
  return Json::object({{"query", kOwnersQuery}, {"variables", Json::object({{"ids", ids}})}})
      .compact();
}

// Returns the branch that this use of the object would change, if any.
std::optional<std::string> check_node(const protocol::wire::RepositoryScope& scope,
                                      const NamedNode& named, const protocol::ValueTree& found) {
  using Use = NamedNode::Use;
  const std::string& type = found["__typename"].text;
  const bool is_pull = type.starts_with("PullRequest") || !found["pullRequest"].is_null();
  const bool is_issue = !is_pull && has_word("Issue IssueComment", type);
  const protocol::ValueTree& repository = is_pull || is_issue ? found["repository"] : found;
  if (excerpt(named.id) != named.id ||
      !is_scoped_repository(scope, repository["nameWithOwner"].text)) {
    refuse_by_scope(fmt::format("the server does not show {} to be {} or its issue or pull request",
                                excerpt(named.id), scope.path));
  }
  if (is_pull || is_issue) {
    require_grant(scope, fmt::format("{}: {}", is_pull ? "pull_requests" : "issues",
                                     named.use == Use::Read ? "read" : "write"));
  }
  if (named.use == Use::MergeInto) return found["baseRefName"].text;
  if (named.use != Use::MoveHead) return std::nullopt;
  if (found["isCrossRepository"].text != "false") refuse_by_scope("its head is in a fork");
  return found["headRefName"].text;
}

GraphqlClaims claims_of(Forge& forge) {
  try {
    return check_graphql(forge.scope(),
                         protocol::read_graphql_request(forge.request().body.content()));
  } catch (const protocol::GraphqlError& error) {
    refuse_by_scope(fmt::format("it cannot be read as GraphQL: {}", error.what()));
  }
}

}  // namespace

Task<> judge_graphql_request(Forge& forge) {
  co_await forge.hold_json_body();
  GraphqlClaims claims = claims_of(forge);
  std::vector<std::string> merged_heads;
  if (!claims.nodes.empty()) {
    const std::string question = owners_request(claims.nodes);
    protocol::ValueTree answer = co_await forge.query(question);
    std::vector<protocol::ValueTree> found = answer["data"]["nodes"].children;
    found.resize(claims.nodes.size());
    for (std::size_t index = 0; index < found.size(); ++index) {
      std::optional<std::string> branch =
          check_node(forge.scope(), claims.nodes[index], found[index]);
      if (branch) claims.branches.push_back(std::move(*branch));
      const bool merges = claims.nodes[index].use == NamedNode::Use::MergeInto;
      if (merges && found[index]["isCrossRepository"].text != "true") {
        merged_heads.push_back(found[index]["headRefName"].text);
      }
    }
  }
  for (const std::string& branch : claims.branches) co_await forge.require_writable(branch);
  for (const std::string& head : merged_heads) co_await forge.require_mergeable_head(head);
  forge.admit(Forge::Speaks::Api);
}

}  // namespace corral::network
