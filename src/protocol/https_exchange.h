#pragma once

// One request that corral makes for itself, through the broker.

#include <string>
#include <utility>
#include <vector>

namespace corral {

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

}  // namespace corral
