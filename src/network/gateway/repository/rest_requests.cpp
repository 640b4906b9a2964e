#include "network/gateway/repository/rest_requests.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/git_names.h"
#include "base/text.h"
#include "network/gateway/repository/rest_routes.h"
#include "protocol/encoding.h"

namespace corral::network {
namespace {

// Takes `prefix` and as many whole segments after it off the path, and returns those.
std::string_view take_segments(std::string_view& path, std::string_view prefix, int count) {
  if (!path.starts_with(prefix)) return {};
  std::size_t end = prefix.size() - 1;
  while (count-- > 0 && end < path.size()) end = std::min(path.find('/', end + 1), path.size());
  const std::string_view taken = path.substr(prefix.size(), end - prefix.size());
  path.remove_prefix(end);
  return taken;
}

// What follows the repository in the path. Links to further pages name it by its number.
Task<std::optional<std::string>> path_in_repository(Forge& forge, std::string_view path) {
  if (const std::string_view name = take_segments(path, "/repos/", 2); !name.empty()) {
    if (is_scoped_repository(forge.scope(), name)) co_return std::string(path);
  } else if (const std::string_view id = take_segments(path, "/repositories/", 1); !id.empty()) {
    const protocol::ValueTree repository = co_await forge.get("");
    if (repository["id"].text == id) co_return std::string(path);
  }
  co_return std::nullopt;
}

std::string number_in(std::string_view path) {
  const std::string_view number = split(path, '/').at(1);
  if (number.find_first_not_of("0123456789") != std::string_view::npos) {
    refuse_by_scope("its path has no plain number");
  }
  return std::string(number);
}

// Pull requests are issues too, under these routes.
Task<> check_issue_or_pull(Forge& forge, std::string level, std::string path) {
  const std::string for_issues = "issues: " + level;
  const std::string for_pulls = "pull_requests: " + level;
  const bool has_issues = is_granted(forge.scope(), for_issues);
  const bool has_pulls = is_granted(forge.scope(), for_pulls);
  bool is_pull = false;
  if (has_issues != has_pulls) {
    const std::string route = (has_pulls ? "/pulls/" : "/issues/") + number_in(path);
    const protocol::ValueTree found = co_await forge.get(route);
    is_pull = !(has_pulls ? found : found["pull_request"]).is_null();
  }
  require_grant(forge.scope(), is_pull ? for_pulls : for_issues);
}

void check_comparison(const protocol::wire::RepositoryScope& scope, std::string_view path) {
  for (const std::string& reading : protocol::readings_of(path)) {
    const std::string_view sides =
        std::string_view(reading).substr(reading.rfind("/compare", 0) + 8);
    const std::size_t dots = std::min(sides.find(".."), sides.size());
    for (std::string_view side : {sides.substr(0, dots), sides.substr(dots)}) {
      side.remove_prefix(std::min(side.find_first_not_of("/."), side.size()));
      require_own_head(scope, side);
    }
  }
}

// `side` is the end of the pull request that is to move: "base" or "head".
Task<> check_moved_side(Forge& forge, std::string path, std::string side) {
  const std::string route = "/pulls/" + number_in(path);
  const protocol::ValueTree pull = co_await forge.get(route);
  if (!is_scoped_repository(forge.scope(), pull[side]["repo"]["full_name"].text)) {
    refuse_by_scope(fmt::format("no such pull request has its {} in this repository", side));
  }
  co_await forge.require_writable(pull[side]["ref"].text);
  const protocol::ValueTree& head = pull["head"];
  if (side == "base" && is_scoped_repository(forge.scope(), head["repo"]["full_name"].text)) {
    co_await forge.require_mergeable_head(head["ref"].text);
  }
}

// A server could take `false` for no branch at all, which means the default one.
std::string branch_in_member(const protocol::ValueTree& member) {
  if (member.kind != protocol::ValueTree::Kind::Text) refuse_by_scope("its branch is not a string");
  return member.text;
}

std::string branch_in_ref(std::string_view ref) {
  if (!ref.starts_with(kBranchPrefix)) refuse_by_scope("this run may make no ref but a branch");
  return std::string(ref.substr(kBranchPrefix.size()));
}

std::string branch_in_path(std::string_view path) {
  const std::string decoded = protocol::percent_decode_leniently(path);
  if (decoded.find_first_of("%;") != std::string::npos || !decoded.starts_with("/git/")) {
    refuse_by_scope("servers would read its branch in different ways");
  }
  return branch_in_ref(std::string_view(decoded).substr(std::string_view("/git/").size()));
}

void check_new_pull(const protocol::wire::RepositoryScope& scope, const protocol::ValueTree& body) {
  if (body["head"].kind != protocol::ValueTree::Kind::Text || !body["head_repo"].is_null()) {
    refuse_by_scope("its head must be a branch of this repository");
  }
  require_own_head(scope, body["head"].text);
  if (!body["issue"].is_null()) require_grant(scope, "issues: write");
}

// Returns the branch that the request would change, if any.
Task<std::optional<std::string>> check_body(Forge& forge, RouteCheck check, std::string path) {
  co_await forge.hold_json_body();
  const std::string& text = forge.request().body.content();
  const protocol::ValueTree body =
      protocol::read_json(text.empty() ? "{}" : text).value_or(protocol::ValueTree{});
  if (body.kind != protocol::ValueTree::Kind::Object) {
    refuse_by_scope("its body is not a JSON object, or repeats a key");
  }
  if (!body["agent_assignment"].is_null()) {
    refuse_by_scope("its agent_assignment could set an agent to work in another repository");
  }
  if (check == RouteCheck::NewPull) check_new_pull(forge.scope(), body);
  if (check == RouteCheck::Review) refuse_approval(body["event"]);
  if (check == RouteCheck::RefInPath) {
    if (!body["ref"].is_null()) refuse_by_scope("its body names a ref too");
    co_return branch_in_path(path);
  }
  if (check == RouteCheck::RefInBody) co_return branch_in_ref(body["ref"].text);
  // Or the base could change between the check of a merge and the merge.
  const bool retargets = check == RouteCheck::PullEdit && !body["base"].is_null();
  if (retargets || check == RouteCheck::BaseInBody) co_return branch_in_member(body["base"]);
  if (check != RouteCheck::BranchInBody) co_return std::nullopt;
  if (!body["branch"].is_null()) co_return branch_in_member(body["branch"]);
  const protocol::ValueTree repository = co_await forge.get("");
  co_return repository["default_branch"].text;
}

Task<> check_route(Forge& forge, const RestRoute& route, std::string path) {
  if (route.check == RouteCheck::IssueOrPull || route.check == RouteCheck::IssueOrPullEdit) {
    co_await check_issue_or_pull(forge, std::string(route.grant), path);
  } else {
    require_grant(forge.scope(), route.grant);
  }
  std::optional<std::string> branch;
  if (route.check == RouteCheck::NoFork) {
    check_comparison(forge.scope(), path);
  } else if (route.check != RouteCheck::None && route.check != RouteCheck::IssueOrPull) {
    branch = co_await check_body(forge, route.check, path);
  }
  if (route.check == RouteCheck::PullBase || route.check == RouteCheck::PullHead) {
    const std::string side = route.check == RouteCheck::PullBase ? "base" : "head";
    co_await check_moved_side(forge, path, side);
  }
  if (branch) co_await forge.require_writable(*branch);
}

}  // namespace

Task<bool> judge_rest_request(Forge& forge) {
  const std::string& method = forge.request().head.method;
  std::string_view path = forge.request().target.path;
  if (!path.starts_with(forge.rest_root() + "/")) co_return false;
  path.remove_prefix(forge.rest_root().size());
  // These tell nothing of the account.
  if (method != "GET" || !has_word("/ /meta /rate_limit", path)) {
    const std::optional<std::string> rest = co_await path_in_repository(forge, path);
    if (!rest) co_return false;
    const RestRoute* route = find_rest_route(method, *rest);
    if (route == nullptr) refuse_by_scope("no value of github.permissions allows this route");
    co_await check_route(forge, *route, *rest);
  }
  forge.admit(Forge::Speaks::Api);
  co_return true;
}

}  // namespace corral::network
