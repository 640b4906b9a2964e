#pragma once

#include <string>
#include <tuple>
#include <vector>

namespace corral::protocol::wire {

// What a connection to a repository's host may do, with the user's token.
struct RepositoryScope {
  std::string path;  // "acme/shop"
  bool ignores_case = false;
  bool serves_git = false;
  bool serves_api = false;            // beside git it lies under /api
  std::vector<std::string> branches;  // names and globs
  std::vector<std::string> grants;    // "issues: read"; a write comes with its read
  std::string placeholder;            // empty without a token
  std::string user;                   // that git's Basic credential names

  auto fields() {
    return std::tie(path, ignores_case, serves_git, serves_api, branches, grants, placeholder,
                    user);
  }
};

}  // namespace corral::protocol::wire
