#include "network/gateway/repository/rest_routes.h"

#include <algorithm>
#include <array>

#include "base/path.h"
#include "network/gateway/repository/scope_rules.h"
#include "policy/glob.h"
#include "protocol/request_target.h"

namespace corral::network {
namespace {

constexpr std::string_view kReads = "GET HEAD";
constexpr std::string_view kWrites = "POST PUT PATCH DELETE";

// The first that matches counts.
constexpr auto kRestRoutes = std::to_array<RestRoute>({
    {kReads, "pulls/**", "pull_requests: read"},
    {kReads, "commits/**/pulls", "pull_requests: read"},
    {"POST", "pulls", "pull_requests: write", RouteCheck::NewPull},
    {"PATCH", "pulls/[0-9]*", "pull_requests: write", RouteCheck::PullEdit},
    {"PUT", "pulls/[0-9]*/merge", "pull_requests: write", RouteCheck::PullBase},
    {"PUT", "pulls/[0-9]*/update-branch", "pull_requests: write", RouteCheck::PullHead},
    {"POST", "pulls/[0-9]*/reviews", "pull_requests: write", RouteCheck::Review},
    {"POST", "pulls/[0-9]*/reviews/*/events", "pull_requests: write", RouteCheck::Review},
    {kWrites, "pulls/[0-9]*/requested_reviewers", "pull_requests: write"},
    {kWrites, "pulls/[0-9]*/comments/**", "pull_requests: write"},
    {kWrites, "pulls/comments/**", "pull_requests: write"},

    {kReads, "issues/[0-9]*/**", "read", RouteCheck::IssueOrPull},
    {kWrites, "issues/[0-9]*/comments", "write", RouteCheck::IssueOrPull},
    {kWrites, "issues/[0-9]*/labels/**", "write", RouteCheck::IssueOrPull},
    {kWrites, "issues/[0-9]*/assignees", "write", RouteCheck::IssueOrPullEdit},
    {kWrites, "issues/[0-9]*/reactions/**", "write", RouteCheck::IssueOrPull},
    {"PATCH", "issues/[0-9]*", "write", RouteCheck::IssueOrPullEdit},
    {kReads, "issues/**", "issues: read"},
    {"POST", "issues", "issues: write", RouteCheck::NoAgent},
    {kWrites, "issues/comments/**", "issues: write"},
    {kWrites, "labels/**", "issues: write"},
    {kWrites, "milestones/**", "issues: write"},

    {kReads, "actions/runs/**", "actions: read"},
    {kReads, "actions/jobs/**", "actions: read"},
    {kReads, "actions/workflows/**", "actions: read"},
    {kReads, "actions/artifacts/**", "actions: read"},
    {kReads, "actions/caches", "actions: read"},
    {"POST", "actions/runs/*/rerun*", "actions: write"},
    {"POST", "actions/runs/*/*cancel", "actions: write"},
    {"POST", "actions/jobs/*/rerun", "actions: write"},
    {"POST", "actions/workflows/*/dispatches", "actions: write"},
    {"DELETE", "actions/caches/**", "actions: write"},

    {kReads, "actions/secrets/**", "secrets: read"},
    {"PUT DELETE", "actions/secrets/*", "secrets: write"},

    {"POST", "git/refs", "", RouteCheck::RefInBody},
    {"PATCH", "git/refs/heads/**", "", RouteCheck::RefInPath},
    {"PUT DELETE", "contents/**", "", RouteCheck::BranchInBody},
    {"POST", "merge-upstream", "", RouteCheck::BranchInBody},
    {"POST", "merges", "", RouteCheck::BaseInBody},
    {"POST", "git/blobs"},
    {"POST", "git/trees"},
    {"POST", "git/commits"},

    {kReads, ""},
    {kReads, "compare/**", "", RouteCheck::NoFork},
    {kReads, "assignees/**"},
    {kReads, "branches/**"},
    {kReads, "check-runs/**"},
    {kReads, "check-suites/**"},
    {kReads, "commits/**"},
    {kReads, "contents/**"},
    {kReads, "contributors"},
    {kReads, "git/**"},
    {kReads, "labels/**"},
    {kReads, "languages"},
    {kReads, "license"},
    {kReads, "milestones/**"},
    {kReads, "readme/**"},
    {kReads, "releases/**"},
    {kReads, "statuses/**"},
    {kReads, "tags"},
});

}  // namespace

const RestRoute* find_rest_route(std::string_view method, std::string_view path) {
  const RestRoute* agreed = nullptr;
  for (const std::string& reading : protocol::readings_of(path.empty() ? "/" : path)) {
    const auto* route = std::ranges::find_if(kRestRoutes, [&](const RestRoute& candidate) {
      return has_word(candidate.methods, method) && policy::matches_path(candidate.path, reading);
    });
    const bool climbs = normalise(reading) != reading;
    if (climbs || route == kRestRoutes.end() || (agreed != nullptr && route != agreed)) {
      return nullptr;
    }
    agreed = route;
  }
  return agreed;
}

}  // namespace corral::network
