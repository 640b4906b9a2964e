#include "network/gateway/repository/graphql_rules.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/path.h"
#include "base/text.h"
#include "network/gateway/repository/graphql_names.h"
#include "network/gateway/repository/scope_rules.h"

namespace corral::network {
namespace {

// Search has a language of its own, so only a plain "repo:" that nothing can negate counts.
bool searches_only(const protocol::wire::RepositoryScope& scope, std::string_view query) {
  const std::string text = fmt::format(" {} ", lowercase(query));
  const std::string qualifier = fmt::format(" repo:{} ", lowercase(scope.path));
  const std::size_t at = text.find(qualifier);
  if (at == std::string::npos || printable(text) != text) return false;
  const std::string_view before = trim(std::string_view(text).substr(0, at));
  const auto count = [&](char letter) { return std::ranges::count(before, letter); };
  if (count('"') % 2 != 0 || count('(') != count(')') || before.ends_with(':') ||
      before.ends_with('-') || before.ends_with(',')) {
    return false;
  }
  std::string others = std::string(text).replace(at, qualifier.size(), " ");
  const auto breaks_words = [](char letter) {
    return letter == '(' || letter == ')' || letter == '"' || (letter & 0x80) != 0;
  };
  std::ranges::replace_if(others, breaks_words, ' ');
  const auto occurs = [&](const char* part) { return others.find(part) != std::string::npos; };
  // "@name" may be read as "user:name", and " - " is what is left of a negated group.
  return std::ranges::none_of(
      std::initializer_list<const char*>{"repo:", "org:", "user:", "owner:", "enterprise:", " @",
                                         " or ", " not ", " - ", "\\"},
      occurs);
}

class GraphqlChecker {
 public:
  GraphqlChecker(const protocol::wire::RepositoryScope& scope,
                 const protocol::GraphqlRequest& request)
      : scope_(scope), request_(request) {}

  GraphqlClaims check() {
    enter(request_.selections, request_.is_mutation ? Place::Mutation : Place::Query);
    while (!pending_.empty()) {
      const auto [selections, place] = pending_.back();
      pending_.pop_back();
      for (const protocol::GraphqlSelection& selection : *selections) visit(selection, place);
    }
    return std::move(claims_);
  }

 private:
  enum class Place { Query, Mutation, Inside, Owner, Outside };
  using Visit = std::pair<const std::vector<protocol::GraphqlSelection>*, Place>;

  // Once for each place, however often a fragment is spread.
  void enter(const std::vector<protocol::GraphqlSelection>& selections, Place place) {
    if (!selections.empty() && seen_.emplace(&selections, place).second) {
      pending_.emplace_back(&selections, place);
    }
  }

  void visit(const protocol::GraphqlSelection& selection, Place place) {
    if (selection.kind == protocol::GraphqlSelection::Kind::InlineFragment) {
      enter(selection.children, place);
    } else if (selection.kind == protocol::GraphqlSelection::Kind::Spread) {
      const auto fragment = request_.fragments.find(selection.name);
      if (fragment == request_.fragments.end()) refuse_by_scope("it spreads an unknown fragment");
      enter(fragment->second, place);
    } else if (place == Place::Query) {
      check_query(selection);
    } else if (place == Place::Mutation) {
      check_mutation(selection);
    } else if (place == Place::Inside) {
      check_inside(selection);
    } else if (place == Place::Owner && has_word("team teams", selection.name)) {
      require_grant(scope_, "pull_requests: write");  // to ask one for a review
      enter(selection.children, Place::Outside);
    } else {
      check_outside(selection);
    }
  }

  void check_query(const protocol::GraphqlSelection& field) {
    const protocol::ValueTree& arguments = field.arguments;
    if (field.name.starts_with("__")) return;  // the schema
    if (has_word("viewer user", field.name)) return enter(field.children, Place::Outside);
    if (field.name == "organization" &&
        lowercase(arguments["login"].text) == lowercase(parent_of(scope_.path))) {
      return enter(field.children, Place::Owner);
    }
    if (field.name == "repository") {
      const std::string path = arguments["owner"].text + "/" + arguments["name"].text;
      if (!is_scoped_repository(scope_, path)) refuse_by_scope("it names another repository");
    } else if (field.name == "node" || field.name == "nodes") {
      claim(arguments[field.name == "node" ? "id" : "ids"], NamedNode::Use::Read);
    } else if (field.name == "search") {
      if (!has_word("ISSUE ISSUE_ADVANCED", arguments["type"].text) ||
          !searches_only(scope_, arguments["query"].text)) {
        refuse_by_scope(
            fmt::format("a search must be for issues, with repo:{} and no OR or NOT", scope_.path));
      }
      require_both_reads();
    } else if (field.name != "rateLimit") {
      refuse_by_scope(
          fmt::format("the query {} is not tied to {}", excerpt(field.name), scope_.path));
    }
    enter(field.children, Place::Inside);
  }

  void check_mutation(const protocol::GraphqlSelection& field) {
    const std::string& name = field.name;
    const protocol::ValueTree& input = field.arguments["input"];
    if (has_word(kPullRequestMutations, name)) {
      require_grant(scope_, "pull_requests: write");
    } else if (has_word(kIssueMutations, name)) {
      require_grant(scope_, "issues: write");
    } else if (!has_word(kSharedMutations, name)) {
      refuse_by_scope("no value of github.permissions allows the mutation " + excerpt(name));
    }
    refuse_approval(input["event"]);
    require_own_head(scope_, input["headRefName"].text);
    if (name == "updatePullRequest" && !input["baseRefName"].is_null()) {
      claims_.branches.push_back(input["baseRefName"].text);
    }
    const std::size_t before = claims_.nodes.size();
    claim_ids_in(input, name == "mergePullRequest"          ? NamedNode::Use::MergeInto
                        : name == "updatePullRequestBranch" ? NamedNode::Use::MoveHead
                                                            : NamedNode::Use::Write);
    if (claims_.nodes.size() == before) refuse_by_scope("the mutation names nothing by its id");
    enter(field.children, Place::Inside);
  }

  void claim_ids_in(const protocol::ValueTree& input, NamedNode::Use use) {
    for (const protocol::ValueTree& member : input.children) {
      const std::string& key = member.key;
      if (has_word(kHarmlessIds, key)) continue;
      if (key == "id" || key == "inReplyTo" || key.ends_with("Id") || key.ends_with("Ids")) {
        claim(member, use);
      } else {
        claim_ids_in(member, use);
      }
    }
  }

  void claim(const protocol::ValueTree& ids, NamedNode::Use use) {
    if (ids.kind == protocol::ValueTree::Kind::List) {
      for (const protocol::ValueTree& id : ids.children) claim(id, use);
    } else if (!ids.is_null()) {
      if (claims_.nodes.size() == kMaxNamedNodes) refuse_by_scope("it names over 100 ids");
      claims_.nodes.push_back({ids.text, use});
    }
  }

  void require_both_reads() const {
    require_grant(scope_, "pull_requests: read");
    require_grant(scope_, "issues: read");
  }

  void check_inside(const protocol::GraphqlSelection& field) {
    const std::string& name = field.name;
    if (has_word(kTokenFields, name)) refuse_by_scope(name + " would give out a token");
    if (field.children.empty()) return;
    if (has_word("pullRequest pullRequests", name)) require_grant(scope_, "pull_requests: read");
    if (has_word("issue issues", name)) require_grant(scope_, "issues: read");
    if (name == "issueOrPullRequest") require_both_reads();
    enter(field.children, has_word(kFieldsThatStayInside, name) ? Place::Inside : Place::Outside);
  }

  void check_outside(const protocol::GraphqlSelection& field) {
    // With arguments, a field such as `repository` could choose any object.
    const bool chooses = !field.arguments.children.empty() && field.name != "fieldValueByName";
    if (chooses || !has_word(kIdentityFields, field.name)) {
      refuse_by_scope(
          fmt::format("it asks for {} of something outside {}", excerpt(field.name), scope_.path));
    }
    enter(field.children, Place::Outside);
  }

  const protocol::wire::RepositoryScope& scope_;
  const protocol::GraphqlRequest& request_;
  std::set<Visit> seen_;
  std::vector<Visit> pending_;
  GraphqlClaims claims_;
};

}  // namespace

GraphqlClaims check_graphql(const protocol::wire::RepositoryScope& scope,
                            const protocol::GraphqlRequest& request) {
  return GraphqlChecker(scope, request).check();
}

}  // namespace corral::network
