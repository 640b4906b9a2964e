#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/host_name.h"

namespace corral::protocol {

// What follows the method in a request line.
struct RequestTarget {
  std::optional<HostPort> authority;  // of "http://host/path"
  std::string path;                   // "*" for OPTIONS *
  std::string query;                  // with its "?"
  bool is_https = false;

  static std::optional<RequestTarget> parse(std::string_view text);
};

// The paths that a server might take this one for, the normalised one first. The request goes on
// unchanged, so a rule must allow each. Empty if there is no telling.
std::vector<std::string> readings_of(std::string_view path);

// The path decoded, but for each %2F: as read by a server that splits it into segments first.
std::string decode_within_segments(std::string_view path);

// The decoded names in a target's query.
std::vector<std::string> parameter_names(std::string_view target);

}  // namespace corral::protocol
