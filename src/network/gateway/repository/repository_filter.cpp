#include "network/gateway/repository/repository_filter.h"

#include <fmt/format.h>

#include <array>

#include "base/json.h"
#include "network/gateway/repository/git_requests.h"
#include "network/gateway/repository/graphql_requests.h"
#include "network/gateway/repository/rest_requests.h"
#include "protocol/credentials.h"

namespace corral::network {
namespace {

class RepositoryFilter final : public RequestFilter {
 public:
  explicit RepositoryFilter(protocol::wire::RepositoryScope scope) : scope_(std::move(scope)) {}

  Task<std::optional<OwnAnswer>> judge(FilteredRequest& request, FilteredServer& server) override {
    Forge forge(scope_, request, server);
    try {
      co_return co_await route(forge);
    } catch (const Refusal& refusal) {
      request.rule.reset();
      co_return forbidden(request, refusal.reason);
    }
  }

 private:
  Task<std::optional<OwnAnswer>> route(Forge& forge) const {
    FilteredRequest& request = forge.request();
    const std::string& method = request.head.method;
    if (scope_.serves_git) {
      const std::optional<GitRoute> git = find_git_route(scope_, method, request.target);
      if (git) co_return co_await judge_git_request(forge, *git);
    }
    bool is_admitted = false;
    if (scope_.serves_api && method == "POST" && request.target.path == forge.graphql_path()) {
      co_await judge_graphql_request(forge);
      is_admitted = true;
    } else if (scope_.serves_api) {
      is_admitted = co_await judge_rest_request(forge);
    }
    if (!is_admitted) withhold_token(request);
    co_return std::nullopt;
  }

  void withhold_token(FilteredRequest& request) const {
    if (!request.rule) refuse_by_scope("this run may use only git and the API of " + scope_.path);
    if (scope_.placeholder.empty()) return;
    // gh sends it with every request.
    const std::string* credential = request.head.find("authorization");
    if (credential != nullptr && credential->ends_with(" " + scope_.placeholder)) {
      request.head.remove("authorization");
    }
    protocol::HttpHead trial = request.head;
    std::array swaps = {protocol::Swap{scope_.placeholder}};
    protocol::swap_credentials(trial, swaps);
    if (swaps[0].used) refuse_by_scope("this run's token is only for " + scope_.path);
  }

  // In the form that the client shows to its user.
  [[nodiscard]] OwnAnswer forbidden(const FilteredRequest& request, const std::string& why) const {
    const std::string& path = request.target.path;
    const std::string message = "corral refused this request: " + why;
    if (scope_.serves_git && !path.starts_with("/api/") &&
        path.find("/lfs/") == std::string::npos) {
      return {403, "text/plain; charset=utf-8", message + "\n", why};
    }
    return {403, "application/json; charset=utf-8",
            Json::object({{"message", message}}).compact() + "\n", why};
  }

  protocol::wire::RepositoryScope scope_;
};

}  // namespace

std::unique_ptr<RequestFilter> make_repository_filter(protocol::wire::RepositoryScope scope) {
  return std::make_unique<RepositoryFilter>(std::move(scope));
}

}  // namespace corral::network
