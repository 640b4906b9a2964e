#include "network/gateway/repository/forge.h"

#include <fmt/format.h>

#include "protocol/encoding.h"
#include "protocol/git_wire.h"

namespace corral::network {
namespace {

[[noreturn]] void refuse_unanswered(const WholeResponse& response) {
  const protocol::ValueTree body =
      protocol::read_json(response.body).value_or(protocol::ValueTree{});
  const std::string& message = body["message"].text;
  refuse_by_scope(fmt::format("it cannot be checked, as the server answered corral with {}{}{}",
                              response.head.status, message.empty() ? "" : ": ", excerpt(message)));
}

protocol::ValueTree json_in(const WholeResponse& response) {
  std::optional<protocol::ValueTree> value = protocol::read_json(response.body);
  if (response.head.status != 200 || !value) refuse_unanswered(response);
  return std::move(*value);
}

}  // namespace

void Forge::authorise(protocol::HttpHead& head, Speaks speaks) const {
  head.remove("authorization");
  if (scope_.placeholder.empty()) return;
  head.set("authorization",
           speaks == Speaks::Git
               ? "Basic " + protocol::to_base64(scope_.user + ":" + scope_.placeholder)
               : "Bearer " + scope_.placeholder);
}

void Forge::admit(Speaks speaks) {
  // What followed an upgrade would not be read.
  request_.head.remove("upgrade");
  authorise(request_.head, speaks);
  request_.rule = "repository " + scope_.path;
}

Task<> Forge::hold_json_body() {
  if (!request_.target.query.empty() || request_.head.find("content-encoding") != nullptr) {
    refuse_by_scope("its parameters must all be in an uncompressed JSON body");
  }
  request_.head.set("content-type", "application/json; charset=utf-8");
  co_await request_.body.read_whole(kMaxJsonBytes);
}

Task<WholeResponse> Forge::ask(protocol::HttpHead head, std::string body, Speaks speaks) {
  authorise(head, speaks);
  WholeResponse response = co_await server_.ask(head, body, kMaxJsonBytes);
  // A rejected token is renewed before its next use.
  if (response.head.status == 401) response = co_await server_.ask(head, body, kMaxJsonBytes);
  co_return response;
}

Task<protocol::ValueTree> Forge::get(std::string route) {
  const protocol::HttpHead head = own_request(
      "GET", fmt::format("{}/repos/{}{}", rest_root(), scope_.path, route), request_.head);
  const WholeResponse response = co_await ask(head, "", Speaks::Api);
  co_return response.head.status == 404 ? protocol::ValueTree{} : json_in(response);
}

Task<protocol::ValueTree> Forge::query(std::string body) {
  protocol::HttpHead head = own_request("POST", graphql_path(), request_.head);
  head.set("content-type", "application/json");
  const WholeResponse response = co_await ask(head, body, Speaks::Api);
  co_return json_in(response);
}

Task<std::string> Forge::head_branch(std::string root, bool uses_sha256) {
  protocol::HttpHead head = own_request("POST", root + "/git-upload-pack", request_.head);
  head.set("content-type", "application/x-git-upload-pack-request");
  head.set("accept", "application/x-git-upload-pack-result");
  head.set("git-protocol", "version=2");
  const std::string body = protocol::head_request(uses_sha256);
  const WholeResponse response = co_await ask(head, body, Speaks::Git);
  std::optional<std::string> branch = protocol::branch_in_head_response(response.body);
  if (response.head.status != 200 || !branch) {
    refuse_by_scope(
        fmt::format("the server did not tell its default branch (status {}), so no glob counts: "
                    "name the branch",
                    response.head.status));
  }
  co_return std::move(*branch);
}

Task<> Forge::require_writable(std::string branch) {
  std::string default_branch;
  if (match_branch(scope_, branch) == BranchMatch::ByGlob) {
    const protocol::ValueTree repository = co_await get("");
    default_branch = repository["default_branch"].text;
    if (default_branch.empty()) refuse_by_scope("the server did not tell its default branch");
  }
  const std::string why = why_not_writable(scope_, branch, default_branch);
  if (!why.empty())
    refuse_by_scope(fmt::format("it would change \"{}\", and {}", excerpt(branch), why));
}

Task<> Forge::require_mergeable_head(std::string branch) {
  if (match_branch(scope_, branch) == BranchMatch::ByName) co_return;
  const protocol::ValueTree repository = co_await get("");
  if (repository["delete_branch_on_merge"].text == "false") co_return;
  const std::string why = why_not_writable(scope_, branch, repository["default_branch"].text);
  if (!why.empty()) {
    refuse_by_scope(fmt::format("the server may delete \"{}\" once it is merged, and {}",
                                excerpt(branch), why));
  }
}

}  // namespace corral::network
