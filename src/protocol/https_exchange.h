#pragma once

// One request that corral makes for itself, through the broker.

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "protocol/host_name.h"
#include "protocol/http.h"
#include "protocol/request_target.h"

namespace corral::protocol {

struct HttpsRequest {
  std::string method = "POST";
  std::string url;
  std::vector<std::pair<std::string, std::string>> headers;  // beside Host and the like
  std::string body;                                          // UTF-8
};

struct HttpsAnswer {
  int status = 0;
  std::string body;
  std::vector<std::pair<std::string, std::string>> headers;  // names in lower case
};

// Throws if a part of the head has a line end.
std::string request_text(const HttpsRequest& request, const RequestTarget& target,
                         const HostPort& server);

// The final answer, of at most 1 MB with any interim ones. `receive` gives the next bytes, and none
// at the end. Nothing if that comes too soon. Throws Error and HttpError.
std::optional<HttpsAnswer> read_https_answer(HttpReader::Kind kind,
                                             const std::function<std::string()>& receive);

}  // namespace corral::protocol
