#include "protocol/credentials.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/letters.h"
#include "base/text.h"
#include "protocol/encoding.h"
#include "protocol/request_target.h"

namespace corral::protocol {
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

// Such as X-Service-Key: a placeholder is swapped here, and other values are let through.
bool may_hold_credential(std::string_view letters) {
  return ends_with_any(letters, {"key", "token", "secret", "auth", "password"});
}

// A server stores these, and could give them back in pieces or to anyone.
bool holds_data(const HttpField& field, std::string_view letters) {
  return field.name.find("-meta-") != std::string::npos ||
         ends_with_any(letters, {"idempotencykey", "idempotencytoken", "websocketkey", "cachekey",
                                 "partitionkey", "surrogatekey", "routingkey", "objectkey"});
}

Swap* swap_for(std::string_view text, std::span<Swap> swaps) {
  const auto found = std::ranges::find(swaps, text, &Swap::placeholder);
  return found == swaps.end() ? nullptr : &*found;
}

// With the token as the user name, a real password beside it could be another account's token.
bool is_filler_password(std::string_view password) {
  return password.size() <= 1 || password == "x-oauth-basic" || password == "api_token";
}

// Some APIs take the key as the user name and ignore the password.
bool looks_like_token(std::string_view user) {
  constexpr std::size_t kShortestToken = 20;
  return user.size() >= kShortestToken && user.find('@') == std::string_view::npos &&
         user.find_first_of("0123456789") != std::string_view::npos;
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
  if (for_user == nullptr && looks_like_token(user)) return std::nullopt;
  std::string encoded = to_base64((for_user != nullptr ? for_user->value : user) + ":" +
                                  (for_password != nullptr ? for_password->value : password));
  for (Swap* swap : {for_user, for_password}) {
    if (swap != nullptr) swap->used = true;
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
  std::optional<std::string> encoded = swapped_basic(credential, swaps);
  return encoded ? std::optional(scheme + *encoded) : std::nullopt;
}

std::string credential_in_query(const HttpHead& request) {
  const std::string* host = request.find("host");
  const bool is_google =
      host != nullptr && lowercase(*host).find("googleapis.") != std::string::npos;
  for (const std::string& name : parameter_names(request.target)) {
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
    // OpenAI's way to send a key from a browser.
    if (letters == "secwebsocketprotocol" &&
        lowercase(field.value).find("api-key") != std::string::npos) {
      return "the header " + field.name;
    }
    if (holds_data(field, letters)) continue;
    if (field.value.empty() || (!surely && !may_hold_credential(letters))) continue;
    if (const std::optional<std::string> value = swapped(field.value, swaps)) {
      field.set_value(*value);
    } else if (surely) {
      return "the header " + field.name;
    }
  }
  return credential_in_query(request);
}

bool is_credential_header(std::string_view name) {
  const std::string letters = letters_of(name);
  return !holds_data({.name = lowercase(name)}, letters) &&
         (surely_holds_credential(letters) || may_hold_credential(letters));
}

std::vector<std::string> forms_of(const std::string& value) {
  std::vector<std::string> forms = {value};
  std::string in_url;
  std::string in_json;  // some servers escape a slash too
  for (const char letter : value) {
    in_url += is_word_with({&letter, 1}, "-._~")
                  ? std::string(1, letter)
                  : fmt::format("%{:02X}", static_cast<unsigned char>(letter));
    if (letter == '/' || letter == '"' || letter == '\\') in_json += '\\';
    in_json += letter;
  }
  if (in_url != value) forms.push_back(in_url);
  if (in_json != value) forms.push_back(in_json);
  // Base64 works in threes. A digit at either edge also depends on the text around the value.
  for (std::size_t before = 0; before < 3; ++before) {
    const std::size_t first = (before * 8 + 5) / 6;
    const std::size_t end = (before + value.size()) * 8 / 6;
    forms.push_back(to_base64(std::string(before, ' ') + value).substr(0, end).erase(0, first));
  }
  return forms;
}

}  // namespace corral::protocol
