#include "protocol/secret_detectors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <bitset>
#include <cstdint>
#include <cstring>
#include <string>

#include "base/letters.h"
#include "base/text.h"

namespace corral::protocol {
namespace {

// The letters and digits, and those of `others`, that the text begins with.
std::string_view leading_word(std::string_view text, std::string_view others) {
  const auto* const end = std::ranges::find_if(text, [&](char letter) {
    return !is_alphanumeric(letter) && others.find(letter) == std::string_view::npos;
  });
  return {text.begin(), end};
}

bool has_any(std::string_view text, std::string_view words) {
  const std::string lower = lowercase(text);
  return std::ranges::any_of(split(words, ' '), [&](std::string_view word) {
    return lower.find(word) != std::string::npos;
  });
}

// Manuals and tests write xxxx, 1234 or EXAMPLE where an issuer would have drawn letters by chance.
bool looks_drawn(std::string_view word) {
  std::bitset<128> used;
  for (const char letter : word) used.set(letter & 0x7f);
  return used.count() >= std::min<std::size_t>(word.size() / 2, 10) &&
         !has_any(word,
                  "example xxxxx 123456 abcdef 000000 placeholder redacted changeme your_ your-");
}

struct TokenShape {
  std::string_view prefix;
  std::string_view others;  // its letters beyond A-Z, a-z and 0-9
  std::size_t shortest;     // after the prefix
  std::size_t longest;
  std::string_view kind;
};

constexpr auto kTokenShapes = std::to_array<TokenShape>({
    {"AKIA", "", 16, 16, "AWS access key"},
    {"ASIA", "", 16, 16, "AWS access key"},
    {"ghp_", "", 36, 251, "GitHub token"},
    {"gho_", "", 36, 251, "GitHub token"},
    {"ghu_", "", 36, 251, "GitHub token"},
    {"ghs_", "", 36, 251, "GitHub token"},
    {"ghr_", "", 36, 251, "GitHub token"},
    {"github_pat_", "_", 70, 244, "GitHub token"},
    {"glpat-", "_-", 20, 300, "GitLab token"},
    {"sk-ant-", "_-", 80, 200, "Anthropic key"},
    {"sk-proj-", "_-", 40, 250, "OpenAI key"},
    {"sk-svcacct-", "_-", 40, 250, "OpenAI key"},
    {"sk-admin-", "_-", 40, 250, "OpenAI key"},
    {"sk-or-v1-", "", 64, 64, "OpenRouter key"},
    {"sk-", "", 48, 48, "OpenAI key"},
    {"AIza", "_-", 35, 35, "Google API key"},
    {"GOCSPX-", "_-", 28, 28, "Google client secret"},
    {"xoxb-", "-", 40, 200, "Slack token"},
    {"xoxp-", "-", 40, 200, "Slack token"},
    {"xapp-", "-", 40, 200, "Slack token"},
    {"sk_live_", "", 24, 247, "Stripe key"},
    {"rk_live_", "", 24, 247, "Stripe key"},
    {"npm_", "", 36, 36, "npm token"},
    {"pypi-AgE", "_-", 50, 1000, "PyPI token"},
    {"hf_", "", 34, 34, "Hugging Face token"},
    {"dckr_pat_", "_-", 27, 64, "Docker Hub token"},
    {"dop_v1_", "", 64, 64, "DigitalOcean token"},
    {"SG.", "_-.", 66, 66, "SendGrid key"},
    {"hvs.", "_-", 90, 300, "Vault token"},
    {"AGE-SECRET-KEY-1", "", 58, 58, kPrivateKeyKind},
});

constexpr std::string_view kKeyMark = "PRIVATE KEY";
constexpr std::string_view kPuttyMark = "Private-Lines: ";
constexpr std::string_view kAwsSecretMark = "aws_secret_access_key";
constexpr std::string_view kAwsVariableMark = "AWS_SECRET_ACCESS_KEY";
constexpr std::string_view kUrlMark = "://";

bool is_token(const TokenShape& shape, std::string_view rest) {
  if (!rest.starts_with(shape.prefix)) return false;
  const std::string_view body = leading_word(rest.substr(shape.prefix.size()), shape.others);
  if (body.size() < shape.shortest || body.size() > shape.longest || !looks_drawn(body))
    return false;
  if (!shape.kind.starts_with("AWS")) {
    return std::ranges::any_of(body, is_digit) || std::ranges::count_if(body, is_capital) > 8;
  }
  return std::ranges::all_of(body,
                             [](char it) { return is_capital(it) || (it >= '2' && it <= '7'); });
}

// Code that reads keys has the same first line, but no long line of base64 after it.
bool has_key_material(std::string_view rest) {
  constexpr std::size_t kLongestHeaders = 400;
  rest = rest.substr(0, std::min(rest.find("END"), kLongestHeaders) + 64);
  for (; !rest.empty(); rest.remove_prefix(1)) {
    const std::string_view word = leading_word(rest, "+/");
    if (word.size() >= 56 && std::ranges::any_of(word, is_digit)) return true;
    rest.remove_prefix(word.size() == rest.size() ? word.size() - 1 : word.size());
  }
  return false;
}

bool is_private_key(std::string_view before, std::string_view rest) {
  if (rest.starts_with(kPuttyMark)) return has_key_material(rest);
  const std::string_view label =
      before.substr(before.size() - std::min<std::size_t>(before.size(), 28));
  return rest.starts_with(kKeyMark) && label.find("-BEGIN ") != std::string_view::npos &&
         has_key_material(rest);
}

bool is_aws_secret(std::string_view rest) {
  if (!rest.starts_with(kAwsSecretMark) && !rest.starts_with(kAwsVariableMark)) return false;
  rest.remove_prefix(
      std::min(rest.find_first_not_of(" \t:=\"'", kAwsSecretMark.size()), rest.size()));
  const std::string_view value = leading_word(rest, "+/");
  return value.size() == 40 && looks_drawn(value);
}

struct UrlLogin {
  std::string_view user;
  std::string_view password;
  std::string_view host;
};

// After the "://".
UrlLogin login_of(std::string_view rest) {
  const std::string_view login = leading_word(rest, "-._~%!*+=:^&$");
  if (!rest.substr(login.size()).starts_with('@')) return {};
  const std::size_t colon = std::min(login.find(':'), login.size());
  return {login.substr(0, colon), login.substr(std::min(colon + 1, login.size())),
          leading_word(rest.substr(login.size() + 1), "-.")};
}

bool is_url_password(std::string_view rest) {
  if (!rest.starts_with(kUrlMark)) return false;
  const auto [user, password, host] = login_of(rest.substr(kUrlMark.size()));
  return password.size() >= 8 && password.front() != '$' && password.front() != '%' &&
         std::ranges::any_of(password, is_digit) && looks_drawn(password) &&
         !has_any(password, "pass secret token") && host.find('.') != std::string_view::npos &&
         !has_any(host, "example localhost 127.0.0.1 .test .invalid");
}

std::string_view kind_at(std::string_view text, std::size_t at) {
  const std::string_view before = text.substr(0, at);
  const std::string_view rest = text.substr(at, kSecretContextBytes);
  if (rest.front() == ':') return is_url_password(rest) ? "password in a URL" : "";
  // Within a longer word it is chance, as in base64. "\n" in a string begins a word too.
  const bool is_within_word = at > 0 && (is_alphanumeric(before.back()) || before.back() == '+') &&
                              !before.ends_with("\\n");
  if (is_within_word) return "";
  if (rest.front() == 'P') return is_private_key(before, rest) ? kPrivateKeyKind : "";
  if (is_aws_secret(rest)) return kAwsSecretKind;
  const auto* shape = std::ranges::find_if(kTokenShapes, [&](const TokenShape& it) {
    return it.prefix.front() == rest.front() && is_token(it, rest);
  });
  return shape == kTokenShapes.end() ? "" : shape->kind;
}

// Nearly every position is ruled out by its first three bytes, with no branch that is hard to
// guess.
class OpeningFilter {
 public:
  OpeningFilter() {
    for (const TokenShape& shape : kTokenShapes) add(shape.prefix);
    for (const auto mark : {kKeyMark, kPuttyMark, kAwsSecretMark, kAwsVariableMark, kUrlMark}) {
      add(mark);
    }
  }

  // It reads four bytes.
  [[nodiscard]] bool passes(const char* bytes) const { return table_.data()[slot(bytes)]; }

 private:
  static constexpr unsigned kBits = 15;

  static std::uint32_t slot(const char* bytes) {
    std::uint32_t word = 0;
    std::memcpy(&word, bytes, sizeof word);
    static_assert(std::endian::native == std::endian::little);
    return word * (0x9e3779U << 8) >> (32 - kBits);  // the factor drops the fourth byte
  }

  void add(std::string_view opening) { table_.at(slot(std::string(opening).c_str())) = true; }

  std::array<bool, 1U << kBits> table_{};
};

}  // namespace

std::vector<SecretMatch> find_secrets(std::string_view text, std::size_t from, std::size_t to) {
  static const OpeningFilter kFilter;
  constexpr std::size_t kStride = 8;
  constexpr std::size_t kShortestSecret = 16;
  std::vector<SecretMatch> matches;
  to = std::min(to, text.size() - std::min(text.size(), kShortestSecret));
  for (std::size_t block = from; block < to; block += kStride) {
    const char* bytes = text.data() + block;
    bool any = false;
#pragma GCC unroll 8
    for (std::size_t step = 0; step < kStride; ++step) any |= kFilter.passes(bytes + step);
    if (!any) continue;
    for (std::size_t at = block; at < std::min(block + kStride, to); ++at) {
      const std::string_view kind = kFilter.passes(text.data() + at) ? kind_at(text, at) : "";
      if (!kind.empty()) matches.push_back({at, kind});
    }
  }
  return matches;
}

std::size_t find_env_value(std::string_view text) {
  std::size_t first = std::string_view::npos;
  for (const std::string_view line : split(text, '\n')) {
    const std::size_t equals = line.find('=');
    if (equals == std::string_view::npos || trim(line).starts_with('#')) continue;
    const std::string_view value = trim(line.substr(equals + 1));
    if (value.find_first_not_of("\"'") == std::string_view::npos) continue;
    const auto offset = static_cast<std::size_t>(line.data() - text.data());
    if (has_any(line.substr(0, equals), "key secret token pass auth credential")) return offset;
    first = std::min(first, offset);
  }
  return first;
}

}  // namespace corral::protocol
