#pragma once

// Where a repository's token comes from, and what GitHub tells of it.

#include <optional>
#include <string>
#include <vector>

#include "network/secrets/broker.h"
#include "network/secrets/vault.h"

namespace corral::network {

// The value and its renewal, from a variable, a command or gh's login. Nothing if there is no
// login. Throws.
std::optional<Holding> read_supplied_token(const policy::TokenSource& source,
                                           const host::Environment& host,
                                           const host::Locations& locations,
                                           const WritablePaths& writable);

// A request to GitHub's REST API. `route` starts with a slash.
protocol::HttpsRequest github_request(std::string method, const policy::RepositoryName& repository,
                                      const std::string& route, const std::string& token);

struct TokenFacts {
  bool rejected = false;
  std::optional<std::vector<std::string>> scopes;  // of a classic or OAuth token
  std::optional<std::chrono::system_clock::time_point> expires;
};

// Nothing if the host is not GitHub's. Throws if it cannot be asked.
std::optional<TokenFacts> ask_about_token(const Broker& broker,
                                          const policy::RepositoryName& repository,
                                          const std::string& token);

// "2030-01-31T12:00:00Z" or "2030-01-31 12:00:00 UTC". Any zone is taken for UTC.
std::optional<std::chrono::system_clock::time_point> parse_github_time(std::string text);

}  // namespace corral::network
