#include "network/gateway/repository/git_requests.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/git_names.h"
#include "base/letters.h"
#include "base/path.h"
#include "policy/glob.h"
#include "protocol/git_wire.h"
#include "protocol/gzip.h"

namespace corral::network {
namespace {

constexpr std::string_view kReceivePack = "/git-receive-pack";
// Room for the framing around the commands, and for what arrives with their end.
constexpr std::size_t kMaxHeldOfPush = 2 * protocol::kMaxPushCommandBytes;

struct GitEndpoint {
  std::string_view methods;
  std::string_view path;
};

constexpr auto kGitEndpoints = std::to_array<GitEndpoint>({
    {"GET", "info/refs"},
    {"POST", "git-upload-pack"},
    {"POST", "git-receive-pack"},
    {"GET HEAD POST PUT", "info/lfs/objects/**"},
    {"POST", "info/lfs/verify"},
    {"GET", "info/lfs/locks"},
    {"POST", "info/lfs/locks/verify"},
    {"GET PUT", "gitlab-lfs/objects/**"},
});

bool is_plain_path(std::string_view path) {
  return path.starts_with('/') && normalise(path) == path && is_word_with(path, "/-_=");
}

Task<protocol::PushCommands> read_push_commands(FilteredRequest& request) {
  std::optional<protocol::GzipReader> gzip;
  if (const std::string* coding = request.head.find("content-encoding")) {
    if (!has_word("gzip x-gzip", *coding) || request.head.count("content-encoding") > 1) {
      throw protocol::HttpError("a push may be compressed only with gzip");
    }
    gzip.emplace(kMaxHeldOfPush);
  }
  protocol::PushReader reader;
  while (!request.body.is_whole()) {
    co_await request.body.read_more(kMaxHeldOfPush);
    const std::string_view bytes = request.body.content();
    try {
      if (reader.read(gzip ? gzip->read(bytes) : bytes)) co_return reader.commands();
    } catch (const protocol::GitWireError& error) {
      throw protocol::HttpError(error.what());
    }
  }
  throw protocol::HttpError("the push ends within its commands");
}

std::string_view branch_of(const protocol::RefUpdate& update) {
  const std::string_view ref = update.ref;
  return ref.starts_with(kBranchPrefix) ? ref.substr(kBranchPrefix.size()) : "";
}

std::string why_rejected(const protocol::wire::RepositoryScope& scope,
                         const protocol::RefUpdate& update, std::string_view default_branch) {
  if (update.deletes) return "this run may delete no branch or tag";
  if (update.ref.starts_with("refs/tags/")) return "this run may push no tag";
  return why_not_writable(scope, branch_of(update), default_branch);
}

}  // namespace

bool relies_on_glob(const protocol::wire::RepositoryScope& scope,
                    const protocol::PushCommands& push) {
  return std::ranges::any_of(push.updates, [&](const protocol::RefUpdate& update) {
    return match_branch(scope, branch_of(update)) == BranchMatch::ByGlob;
  });
}

std::optional<OwnAnswer> rejection_of(const protocol::wire::RepositoryScope& scope,
                                      const protocol::PushCommands& push,
                                      std::string_view default_branch) {
  std::vector<std::string> reasons;
  std::string first;
  for (const protocol::RefUpdate& update : push.updates) {
    // Servers take these as orders to merge, or to change the repository's settings.
    const std::string why = push.asks_for("push-options")
                                ? "this run may send no push option"
                                : why_rejected(scope, update, default_branch);
    if (first.empty() && !why.empty()) first = fmt::format("{}: {}", excerpt(update.ref), why);
    reasons.push_back("corral: " + (why.empty() ? "not sent, as another ref is refused" : why));
  }
  if (first.empty()) return std::nullopt;
  if (!push.asks_for("report-status") && !push.asks_for("report-status-v2")) refuse_by_scope(first);
  return OwnAnswer{200, "application/x-git-receive-pack-result",
                   protocol::push_rejection(push, reasons), first};
}

std::optional<GitRoute> find_git_route(const protocol::wire::RepositoryScope& scope,
                                       std::string_view method,
                                       const protocol::RequestTarget& target) {
  std::string_view rest = target.path;
  if (!rest.starts_with('/') || !is_scoped_repository(scope, rest.substr(1, scope.path.size()))) {
    return std::nullopt;
  }
  rest.remove_prefix(1 + scope.path.size());
  if (rest.starts_with(".git")) rest.remove_prefix(4);
  const auto matches = [&](const GitEndpoint& endpoint) {
    return has_word(endpoint.methods, method) && policy::matches_path(endpoint.path, rest);
  };
  const bool query_fits =
      rest == "/info/refs"
          ? has_word("?service=git-upload-pack ?service=git-receive-pack", target.query)
          : target.query.empty() || rest == "/info/lfs/locks";
  if (!is_plain_path(rest) || !query_fits || std::ranges::none_of(kGitEndpoints, matches)) {
    return std::nullopt;
  }
  return GitRoute{target.path.substr(0, target.path.size() - rest.size()), std::string(rest)};
}

Task<std::optional<OwnAnswer>> judge_git_request(Forge& forge, GitRoute route) {
  if (route.rest == kReceivePack) {
    const protocol::PushCommands push = co_await read_push_commands(forge.request());
    std::string default_branch;
    if (relies_on_glob(forge.scope(), push)) {
      default_branch = co_await forge.head_branch(route.root, push.uses_sha256);
    }
    std::optional<OwnAnswer> rejection = rejection_of(forge.scope(), push, default_branch);
    if (rejection) co_return rejection;
  }
  forge.admit(Forge::Speaks::Git);
  co_return std::nullopt;
}

}  // namespace corral::network
