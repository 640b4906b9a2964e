#pragma once

// What a secret looks like. Nothing here gives out a value.

#include <cstddef>
#include <string_view>
#include <vector>

namespace corral::protocol {

struct SecretMatch {
  std::size_t offset = 0;
  std::string_view kind;  // a constant, such as "GitHub token"
};

inline constexpr std::string_view kPrivateKeyKind = "private key";
inline constexpr std::string_view kAwsSecretKind = "AWS secret key";

// How far a match looks on either side of its offset.
inline constexpr std::size_t kSecretContextBytes = 4096;

// Tokens, private keys and passwords in URLs that begin within [from, to), in order.
std::vector<SecretMatch> find_secrets(std::string_view text, std::size_t from, std::size_t to);

// The first line that gives a value to a variable, preferring one named like a secret. npos if
// none.
std::size_t find_env_value(std::string_view text);

}  // namespace corral::protocol
