#include "agent/masking.h"

#include <algorithm>
#include <array>

#include "base/letters.h"
#include "base/text.h"
#include "plan/network.h"

namespace corral {
namespace {

constexpr std::size_t kNoEnd = std::string_view::npos;
constexpr std::size_t kLongestScheme = 6;
constexpr std::size_t kShortestRandomWord = 24;
constexpr std::size_t kShortestRandomRun = 16;

bool is_one_of(char letter, std::string_view letters) {
  return letters.find(letter) != kNoEnd;
}

bool is_word_letter(char letter) {
  return is_alphanumeric(letter) || letter == '_' || letter == '-';
}

bool names_credential(std::string_view name) {
  constexpr auto kEndings = std::to_array<std::string_view>(
      {"token", "secret", "password", "passwd", "passphrase", "authorization", "cookie",
       "credential", "credentials", "apikey", "accesskey", "secretkey", "privatekey", "_key",
       "_pass", "_pwd", "_pat", "_auth", "_dsn"});
  std::string lower = lowercase(name);
  std::ranges::replace(lower, '-', '_');
  if (lower == "env_key") return false;  // it names a variable
  return std::ranges::any_of(kEndings, [&](std::string_view end) { return lower.ends_with(end); });
}

bool is_scheme(std::string_view word) {
  return word == "Bearer" || word == "bearer" || word == "Basic";
}

// One base64 key in 64 starts with a slash, as a path does.
bool looks_like_base64(std::string_view value) {
  constexpr std::size_t kShortestKey = 32;
  return value.size() >= kShortestKey && is_word_with(value, "+/=") &&
         static_cast<std::size_t>(std::ranges::count_if(value, is_capital)) * 6 >= value.size();
}

bool holds_no_secret(std::string_view value) {
  if (looks_like_base64(value)) return false;
  constexpr auto kPlain =
      std::to_array<std::string_view>({"", "*", "true", "false", "null", "0", "1"});
  constexpr auto kStarts = std::to_array<std::string_view>({"${", "{env:", "{file:", "/", "~/"});
  const bool is_variable =
      value.starts_with('$') &&
      value.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_", 1) == kNoEnd;
  return is_variable || value.starts_with("$(") || std::ranges::count(kPlain, value) > 0 ||
         value.starts_with(placeholder_for("")) ||
         std::ranges::any_of(kStarts,
                             [&](std::string_view start) { return value.starts_with(start); });
}

bool looks_random(std::string_view word) {
  if (word.size() < kShortestRandomWord) return false;
  std::size_t length = 0;
  std::size_t digits = 0;
  for (const char letter : word) {
    if (!is_alphanumeric(letter)) length = digits = 0;
    if (is_alphanumeric(letter)) ++length;
    if (is_digit(letter)) ++digits;
    if (length >= kShortestRandomRun && digits > 0 && digits < length) return true;
  }
  return false;
}

// Copies the text word by word. It knows no format, so it cannot fail on one.
class Masker {
 public:
  explicit Masker(std::string_view text) : text_(text) {}

  MaskedText run() {
    while (at_ < text_.size()) {
      const char letter = text_[at_];
      if (is_word_letter(letter)) {
        take_word();
      } else if (rest().starts_with("://")) {
        take_url_login();
      } else {
        take_mark(letter);
      }
    }
    return std::move(result_);
  }

 private:
  [[nodiscard]] std::string_view rest() const { return text_.substr(at_); }
  [[nodiscard]] char letter_at(std::size_t at) const {
    return at < text_.size() ? text_[at] : '\n';
  }

  [[nodiscard]] bool is_in_string() const { return string_end_ != kNoEnd && at_ < string_end_; }

  [[nodiscard]] std::size_t skip(std::size_t from, std::string_view letters) const {
    return std::min(text_.find_first_not_of(letters, from), text_.size());
  }

  void copy_until(std::size_t end) {
    result_.text += text_.substr(at_, end - at_);
    at_ = end;
  }

  void mask_until(std::size_t end, std::string_view name) {
    name.remove_prefix(std::min(name.find_first_not_of('-'), name.size()));
    result_.text += placeholder_for(name);
    ++result_.count;
    at_ = end;
  }

  void take_mark(char letter) {
    const bool starts_chunk = at_ == 0 || is_one_of(text_[at_ - 1], " \t\n\"'=~");
    if (letter == '/' && starts_chunk) in_path_ = true;
    if (is_one_of(letter, " \t\n\"'=?")) in_path_ = false;
    if (letter == '"' && at_ != string_end_) string_end_ = end_of_quoted(at_ + 1, "\"");
    // An escape is no part of the next word.
    const std::size_t size = letter != '\\' ? 1 : letter_at(at_ + 1) == 'u' ? 6 : 2;
    copy_until(std::min(at_ + size, text_.size()));
  }

  void take_url_login() {
    copy_until(at_ + 3);
    const std::string_view authority = rest().substr(0, rest().find_first_of("/ \t\n\"'\\"));
    const std::size_t sign = authority.rfind('@');
    const std::size_t colon = authority.find(':');
    if (sign == kNoEnd || colon > sign ||
        holds_no_secret(authority.substr(colon + 1, sign - colon - 1))) {
      return;
    }
    const std::size_t end = at_ + sign;
    if (!looks_random(authority.substr(0, colon))) copy_until(at_ + colon + 1);
    mask_until(end, "PASSWORD");
  }

  void take_word() {
    const std::string_view ahead = rest();
    const std::string_view word =
        ahead.substr(0, std::ranges::find_if_not(ahead, is_word_letter) - ahead.begin());
    const std::size_t end = at_ + word.size();
    const bool is_digest = text_.substr(0, at_).ends_with("sha256:");
    if (!in_path_ && !is_digest && looks_random(word)) return mask_until(end, "VALUE");
    const bool in_query = at_ > 0 && is_one_of(text_[at_ - 1], "?&");
    copy_until(end);
    if (word == "Bearer" && letter_at(end) == ' ') return mask_value(end + 1, "TOKEN");
    if (!names_credential(word) && !(in_query && word == "key")) return;
    if (const std::size_t value = value_after(word); value != kNoEnd) mask_value(value, word);
  }

  // Where the value starts in `name: value`, `"name" = value`, `--name value` and `"--name",
  // value`.
  [[nodiscard]] std::size_t value_after(std::string_view name) const {
    const bool ends_string = at_ == string_end_;
    const std::size_t closing = ends_string ? 1 : quote_at(at_).size();
    const std::size_t sign = skip(at_ + closing, " \t");
    const bool is_flag = name.starts_with("--");
    if (is_one_of(letter_at(sign), is_flag ? ":=," : ":=")) {
      return skip(sign + 1, ends_string ? " \t\r\n" : " \t");
    }
    return is_flag && letter_at(at_) == ' ' ? sign : kNoEnd;
  }

  // The end of the enclosing string is not one.
  [[nodiscard]] std::string_view quote_at(std::size_t at) const {
    if (at == string_end_ || at >= text_.size()) return {};
    for (const std::string_view form : {"\"", "'", "\\\""}) {
      if (text_.substr(at).starts_with(form)) return form;
    }
    return {};
  }

  [[nodiscard]] std::size_t end_of_quoted(std::size_t at, std::string_view quote) const {
    while (letter_at(at) != '\n' && at != string_end_ && !text_.substr(at).starts_with(quote)) {
      at += text_[at] == '\\' && (quote != "'" || is_in_string()) ? 2 : 1;
    }
    return std::min(at, text_.size());
  }

  void mask_value(std::size_t start, std::string_view name) {
    const std::string_view quote = quote_at(start);
    if (quote.empty() && at_ == string_end_) return;  // a number, a list or an object
    start += quote.size();
    const std::string_view first = text_.substr(start, kLongestScheme + 1);
    if (const std::size_t space = first.find(' ');
        space != kNoEnd && is_scheme(first.substr(0, space))) {
      start += space + 1;
    }
    const std::size_t end =
        quote.empty() ? std::min(text_.find_first_of(" \t\r\n\"'\\&;,)]}", start), text_.size())
                      : end_of_quoted(start, quote);
    const std::string_view value = text_.substr(start, end - start);
    if (holds_no_secret(value) || value.starts_with("--") ||
        (quote.empty() && is_structure(value))) {
      return;
    }
    if (quote == "\"") string_end_ = end;
    copy_until(start);
    mask_until(end, name);
  }

  static bool is_structure(std::string_view bare) {
    return bare.starts_with('[') || bare.starts_with('{') ||
           bare.find_first_not_of("0123456789") == kNoEnd;
  }

  std::string_view text_;
  std::size_t at_ = 0;
  std::size_t string_end_ = kNoEnd;  // of the latest text in double quotes
  bool in_path_ = false;
  MaskedText result_;
};

}  // namespace

MaskedText mask_credentials(std::string_view settings) {
  return Masker(settings).run();
}

}  // namespace corral
