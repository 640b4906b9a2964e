#pragma once

// AWS's shared `config` and `credentials` files, and the JSON that its credential programs print.

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace corral::agent {

using AwsProfile = std::map<std::string, std::string>;

// The settings under [NAME] and [profile NAME].
AwsProfile read_aws_profile(std::string_view text, std::string_view name);

struct AwsKeys {
  std::string id;
  std::string secret;
  std::string session_token;
  std::optional<std::chrono::system_clock::time_point> expires;

  static AwsKeys of(AwsProfile profile);
  // As `credential_process` prints them, or within "Credentials", as STS does.
  static AwsKeys parse(std::string_view json);

  [[nodiscard]] bool is_whole() const { return !id.empty() && !secret.empty(); }
  [[nodiscard]] std::string json() const;
};

}  // namespace corral::agent
