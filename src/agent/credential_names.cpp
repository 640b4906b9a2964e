#include "agent/credential_names.h"

#include <algorithm>
#include <string>
#include <vector>

#include "base/letters.h"
#include "base/path.h"
#include "base/text.h"
#include "host/environment.h"
#include "policy/network.h"

namespace corral::agent {
namespace {

// Each list has a space on both sides of every word.
constexpr std::string_view kCredentialWords =
    " token secret password passwd passphrase pass pwd pw pat authorization cookie cookies "
    "credential"
    " credentials creds apikey accesskey secretkey privatekey dsn jwt bearer ";
constexpr std::string_view kDoubtfulWords =
    " key keys auth tokens secrets session sig signature salt pin ";
constexpr std::string_view kSecretKinds =
    " api access secret private license licence signing encryption master app auth client"
    " subscription service admin session deploy consumer account ";
constexpr std::string_view kHarmlessKinds =
    " sort order partition primary foreign hash range row group cache project issue space hot"
    " public publishable idempotency env ";
constexpr std::string_view kIdentifierWords =
    " id ids uuid guid sha sha1 sha256 sha512 hash digest checksum integrity fingerprint commit rev"
    " revision ref tag version account project org organization tenant workspace zone model image"
    " deployment ";
constexpr std::string_view kDescriptiveWords =
    " file path dir directory folder url uri host name type mode method env var variable header"
    " helper command cmd store limit count ttl ms enabled pattern patterns regex prefix ";
constexpr std::string_view kSwitchWords = " max min num no use has is enable disable skip require ";

bool is_listed_word(std::string_view word, std::string_view list) {
  for (std::size_t at = list.find(word, 1); !word.empty() && at != std::string_view::npos;
       at = list.find(word, at + 1)) {
    if (list[at - 1] == ' ' && list.substr(at + word.size()).starts_with(' ')) return true;
  }
  return false;
}

// "x-apiKey_2" has x, api and key.
std::vector<std::string> words_of_name(std::string_view name) {
  std::string spaced;
  char last = ' ';
  for (const char letter : name) {
    if (is_capital(letter) && is_alphanumeric(last) && !is_capital(last)) spaced += ' ';
    spaced += is_alphanumeric(letter) ? letter : ' ';
    last = letter;
  }
  std::vector<std::string> words;
  for (const std::string_view word : split(spaced, ' ')) {
    if (!std::ranges::all_of(word, is_digit)) words.push_back(lowercase(word));
  }
  return words;
}

// PGPASSWORD and APITOKEN have no break between their words.
bool is_credential_word(std::string_view word) {
  constexpr std::string_view kOwners =
      " db pg sql mysql redis ssh ftp smtp mail admin root user key store ";
  if (word.ends_with("pass") && is_listed_word(word.substr(0, word.size() - 4), kOwners))
    return true;
  return is_listed_word(word, kCredentialWords) || word.ends_with("password") ||
         word.ends_with("token") || word.ends_with("secret") || word.ends_with("apikey");
}

NameKind judge_last_words(std::string_view before, std::string_view last) {
  if (last == "key" || last == "keys") {
    if (is_listed_word(before, kSecretKinds)) return NameKind::Credential;
    return is_listed_word(before, kHarmlessKinds) ? NameKind::Identifier : NameKind::Doubtful;
  }
  if (is_credential_word(last)) return NameKind::Credential;
  if (is_listed_word(last, kDoubtfulWords) || (before == "session" && last == "id")) {
    return NameKind::Doubtful;
  }
  if (is_listed_word(last, " endpoint base baseurl ") || (before == "base" && last == "url")) {
    return NameKind::Endpoint;
  }
  return is_listed_word(last, kIdentifierWords) ? NameKind::Identifier : NameKind::Plain;
}

// One base64 key in 64 starts with a slash, as a path does.
bool looks_like_path(std::string_view value) {
  if (value.starts_with("~/") || value.starts_with("./") || value.starts_with("../")) return true;
  if (!value.starts_with('/')) return false;
  return name_of(value).find('.') != std::string_view::npos ||
         is_listed_word(
             value.substr(1, value.find('/', 1) - 1),
             " home Users root etc var run opt usr tmp mnt srv nix dev private Volumes ");
}

bool is_reference(std::string_view value) {
  if (value.starts_with("${")) {
    // What follows ":-" is used if the variable is not set.
    const std::size_t fallback = value.find(":-");
    return fallback == std::string_view::npos ||
           holds_no_secret(value.substr(fallback + 2, value.find('}', fallback) - fallback - 2));
  }
  if (value.starts_with('$')) {
    const std::string_view name = value.substr(1, value.find('/') - 1);
    const auto is_small = [](char letter) { return letter >= 'a' && letter <= 'z'; };
    return name.starts_with('(') ||
           (is_word_with(name, "_") &&
            (std::ranges::none_of(name, is_small) ||
             (std::ranges::none_of(name, is_digit) && std::ranges::none_of(name, is_capital))));
  }
  return value.starts_with("{env:") || value.starts_with("{file:") || value.starts_with("op://") ||
         value.starts_with('`');
}

// As "name", "created_at", "ctrl+k", "v2" and "4096" are.
bool is_ordinary_word(std::string_view value) {
  constexpr std::size_t kShortestPassword = 6;
  constexpr std::size_t kLongestWord = 16;
  constexpr std::size_t kLongestCount = 9;
  if (value.size() < kShortestPassword ||
      is_listed_word(lowercase(value.substr(0, value.find('+'))), " ctrl cmd alt shift meta ") ||
      is_listed_word(lowercase(value), " oauth2 oauth2.1 ed25519 sha256 base64 ") ||
      (value.size() <= kLongestCount && std::ranges::all_of(value, is_digit))) {
    return true;
  }
  return value.size() <= kLongestWord && is_word_with(value, "_+-. ") &&
         std::ranges::none_of(value, is_digit);
}

}  // namespace

NameKind judge_name(std::string_view name) {
  // A path or a package may be called anything.
  if (name.find_first_of("/@ ") != std::string_view::npos) return NameKind::Plain;
  const std::vector<std::string> words = words_of_name(name);
  if (words.empty() || name == "PWD") return NameKind::Plain;
  const NameKind kind = judge_last_words(words.size() > 1 ? words.rbegin()[1] : "", words.back());
  if (kind == NameKind::Credential && is_listed_word(words.front(), kSwitchWords)) {
    return NameKind::Doubtful;
  }
  if (kind != NameKind::Plain || is_listed_word(words.back(), kDescriptiveWords)) return kind;
  // As in TOKEN_GITHUB and API_KEY_PROD.
  const auto hints = [](const std::string& word) {
    return word == "key" || is_credential_word(word);
  };
  return std::ranges::any_of(words, hints) ? NameKind::Doubtful : NameKind::Plain;
}

bool holds_no_secret(std::string_view value) {
  return value.empty() ||
         is_listed_word(lowercase(value), " * 0 1 true false yes no on off null none ") ||
         value.starts_with(policy::placeholder_for("")) || is_reference(value) ||
         looks_like_path(value);
}

bool is_named_credential(NameKind name, std::string_view value) {
  if (name < NameKind::Doubtful || holds_no_secret(value)) return false;
  return name == NameKind::Credential ||
         (!is_ordinary_word(value) && value.find("://") == std::string_view::npos);
}

bool looks_random(std::string_view word) {
  constexpr std::size_t kShortestWord = 24;
  constexpr std::size_t kShortestRun = 16;
  if (word.size() < kShortestWord) return false;
  std::size_t length = 0;
  std::size_t digits = 0;
  for (const char letter : word) {
    if (!is_alphanumeric(letter)) length = digits = 0;
    if (is_alphanumeric(letter)) ++length;
    if (is_digit(letter)) ++digits;
    if (length >= kShortestRun && digits > 0 && digits < length) return true;
  }
  return false;
}

}  // namespace corral::agent
