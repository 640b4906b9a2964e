#pragma once

// What a secret looks like. Nothing here gives out a value.

#include <cstddef>
#include <string_view>
#include <vector>

namespace corral {

struct SecretMatch {
  std::size_t offset = 0;
  std::string_view kind;  // a constant, such as "GitHub token"
};

// How far a match looks on either side of its offset.
inline constexpr std::size_t kSecretContextBytes = 4096;

// Tokens, private keys and passwords in URLs that begin within [from, to), in order.
std::vector<SecretMatch> find_secrets(std::string_view text, std::size_t from, std::size_t to);

// .env, .env.local and prod.env, but not .env.example.
bool is_env_file(std::string_view name);

// The first line that gives a value to a variable, preferring one named like a secret. npos if
// none.
std::size_t find_env_value(std::string_view text);

// What a file of this name is, if it holds keys in a form that cannot be searched. Else empty.
std::string_view key_store_kind(std::string_view name);

// Whether the value of this git setting holds a password or a token.
bool is_git_credential(std::string_view key, std::string_view value);

}  // namespace corral
