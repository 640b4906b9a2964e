#pragma once

// The routes of GitHub's REST API that a run may use in its repository. No other is allowed.

#include <string_view>

namespace corral::network {

// What must hold beside the grant.
enum class RouteCheck {
  None,
  IssueOrPull,      // the number's kind decides which grant counts
  IssueOrPullEdit,  // that, and NoAgent
  NoAgent,          // its body gives no orders to one of GitHub's own agents
  NoFork,           // the path names no other repository's branch
  NewPull,          // its head is this repository's
  PullEdit,         // a new base is writable
  Review,           // it does not approve
  PullBase,         // the pull request's base is writable, and its head is that or is kept
  PullHead,         // its head is writable
  RefInPath,        // the branch that the path names is writable
  RefInBody,        // or the body's "ref"
  BranchInBody,     // or its "branch", else the default branch
  BaseInBody,       // or its "base"
};

struct RestRoute {
  std::string_view methods;
  std::string_view path;  // after /repos/OWNER/NAME
  std::string_view grant;
  RouteCheck check = RouteCheck::None;
};

// Nothing if there is none, or if servers might read the path as different routes.
const RestRoute* find_rest_route(std::string_view method, std::string_view path);

}  // namespace corral::network
