#pragma once

#include <string>
#include <string_view>

#include "network/gateway/repository/scope_rules.h"
#include "network/gateway/request_filter.h"

namespace corral::network {

// The repository's server, as seen while one request is judged. Each call throws a Refusal if the
// server does not say what is asked.
class Forge {
 public:
  static constexpr std::size_t kMaxJsonBytes = 8 << 20;

  Forge(const protocol::wire::RepositoryScope& scope, FilteredRequest& request,
        FilteredServer& server)
      : scope_(scope), request_(request), server_(server) {}

  [[nodiscard]] const protocol::wire::RepositoryScope& scope() const { return scope_; }
  [[nodiscard]] FilteredRequest& request() const { return request_; }
  [[nodiscard]] std::string rest_root() const { return scope_.serves_git ? "/api/v3" : ""; }
  [[nodiscard]] std::string graphql_path() const {
    return scope_.serves_git ? "/api/graphql" : "/graphql";
  }

  enum class Speaks { Git, Api };

  // Lets the request go on, with the token in place of whatever credential it has.
  void admit(Speaks speaks);

  // Reads the request's whole body, and sees to it that the server takes that for all there is.
  Task<> hold_json_body();

  // `route` follows /repos/OWNER/NAME. Null for a 404.
  Task<protocol::ValueTree> get(std::string route);
  Task<protocol::ValueTree> query(std::string body);
  // `root` is the path before /git-upload-pack.
  Task<std::string> head_branch(std::string root, bool uses_sha256);

  // Asks the API for the default branch if it must.
  Task<> require_writable(std::string branch);
  // A repository can be set to delete the head of each pull request that is merged.
  Task<> require_mergeable_head(std::string branch);

 private:
  void authorise(protocol::HttpHead& head, Speaks speaks) const;
  Task<WholeResponse> ask(protocol::HttpHead head, std::string body, Speaks speaks);

  const protocol::wire::RepositoryScope& scope_;
  FilteredRequest& request_;
  FilteredServer& server_;
};

}  // namespace corral::network
