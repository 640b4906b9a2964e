#include "protocol/credentials.h"

#include <algorithm>

#include "base/text.h"
#include "protocol/encoding.h"

namespace corral {
namespace {

using Words = std::initializer_list<std::string_view>;

// Many servers read _ in a name as -, and parameters come in every style.
std::string letters_of(std::string_view name) {
  std::string letters = lowercase(name);
  std::erase_if(letters, [](char letter) { return letter == '-' || letter == '_'; });
  return letters;
}

bool ends_with_any(std::string_view text, Words endings) {
  return std::ranges::any_of(endings, [&](std::string_view end) { return text.ends_with(end); });
}

// Any value here but a placeholder is someone else's credential.
bool surely_holds_credential(std::string_view letters) {
  return ends_with_any(letters, {"authorization", "apikey", "apitoken", "authkey", "authtoken",
                                 "accesskey", "accesstoken", "privatetoken", "jobtoken",
                                 "deploytoken", "vaulttoken", "securitytoken", "subscriptionkey",
                                 "clientsecret", "amzcredential", "googcredential"});
}

// Such as Idempotency-Key: a placeholder is swapped here, and other values are let through.
bool may_hold_credential(std::string_view letters) {
  return ends_with_any(letters, {"key", "token", "secret", "auth", "password"});
}

Swap* swap_for(std::string_view text, std::span<Swap> swaps) {
  const auto found = std::ranges::find(swaps, text, &Swap::placeholder);
  return found == swaps.end() ? nullptr : &*found;
}

// With the token as the user name, a real password beside it could be another account's token.
bool is_filler_password(std::string_view password) {
  return password.size() <= 1 || password == "x-oauth-basic" || password == "api_token";
}

std::optional<std::string> swapped_basic(std::string_view digits, std::span<Swap> swaps) {
  const std::string login = from_base64(digits).value_or("");
  const std::size_t colon = login.find(':');
  if (colon == std::string::npos) return std::nullopt;
  const std::string user = login.substr(0, colon);
  const std::string password = login.substr(colon + 1);
  Swap* for_user = swap_for(user, swaps);
  Swap* for_password = swap_for(password, swaps);
  if (for_password == nullptr && (for_user == nullptr || !is_filler_password(password))) {
    return std::nullopt;
  }
  const std::string encoded = to_base64((for_user != nullptr ? for_user->value : user) + ":" +
                                        (for_password != nullptr ? for_password->value : password));
  for (Swap* swap : {for_user, for_password}) {
    if (swap == nullptr) continue;
    swap->used = true;
    swap->encoded.push_back(encoded);
  }
  return encoded;
}

// "PLACEHOLDER", "Scheme PLACEHOLDER" or "Basic ...".
std::optional<std::string> swapped(std::string_view value, std::span<Swap> swaps) {
  const std::size_t space = value.find(' ');
  const std::string scheme(value.substr(0, space == std::string_view::npos ? 0 : space + 1));
  const std::string_view credential = trim(value.substr(scheme.size()));
  const std::string scheme_name = lowercase(trim(scheme));
  constexpr std::size_t kLongestScheme = 16;  // a longer word could be a credential itself
  if (scheme_name.size() > kLongestScheme ||
      scheme_name.find_first_not_of("abcdefghijklmnopqrstuvwxyz-") != std::string::npos) {
    return std::nullopt;
  }
  if (Swap* swap = swap_for(credential, swaps)) {
    swap->used = true;
    return scheme + swap->value;
  }
  if (scheme_name != "basic") return std::nullopt;
  const std::optional<std::string> encoded = swapped_basic(credential, swaps);
  return encoded ? std::optional(scheme + *encoded) : std::nullopt;
}

std::string credential_in_query(const HttpHead& request) {
  const std::size_t start = request.target.find('?');
  if (start == std::string::npos) return {};
  std::string query = request.target.substr(start + 1);
  std::ranges::replace(query, ';', '&');
  const std::string* host = request.find("host");
  const bool is_google =
      host != nullptr && lowercase(*host).find("googleapis.") != std::string::npos;
  for (const std::string_view pair : split(query, '&')) {
    const std::string name = percent_decode(pair.substr(0, pair.find('='))).value_or("");
    const std::string letters = letters_of(name);
    if (surely_holds_credential(letters) || (is_google && (name == "key" || name == "$key"))) {
      return "the parameter " + name;
    }
  }
  return {};
}

}  // namespace

std::string swap_credentials(HttpHead& request, std::span<Swap> swaps) {
  for (HttpField& field : request.fields) {
    const std::string letters = letters_of(field.name);
    const bool surely = surely_holds_credential(letters);
    if (field.value.empty() || (!surely && !may_hold_credential(letters))) continue;
    if (const std::optional<std::string> value = swapped(field.value, swaps)) {
      field.set_value(*value);
    } else if (surely) {
      return "the header " + field.name;
    }
  }
  return credential_in_query(request);
}

}  // namespace corral
