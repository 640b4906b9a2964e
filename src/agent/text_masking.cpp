#include "agent/text_masking.h"

#include <algorithm>
#include <array>

#include "agent/credential_names.h"
#include "base/letters.h"
#include "base/text.h"
#include "host/environment.h"
#include "policy/network.h"
#include "protocol/secret_detectors.h"

namespace corral::agent {
namespace {

constexpr std::string_view kSpaces = " \t\r\n";

bool is_word_letter(char letter) {
  return is_alphanumeric(letter) || letter == '_' || letter == '-';
}

std::size_t end_of_word(std::string_view text, std::size_t at) {
  while (at < text.size() && is_word_letter(text[at])) ++at;
  return at;
}

std::size_t first_of(std::string_view text, std::string_view letters, std::size_t from = 0) {
  return std::min(text.find_first_of(letters, from), text.size());
}

std::size_t first_not_of(std::string_view text, std::string_view letters, std::size_t from) {
  return std::min(text.find_first_not_of(letters, from), text.size());
}

std::string placeholder_noted(std::string_view name, MaskedNames& names) {
  name.remove_prefix(first_not_of(name, "-", 0));
  names.emplace_back(is_word_with(name, "_-") ? name : "VALUE");
  // So that --secret can name it.
  std::ranges::replace(names.back(), '-', '_');
  return policy::placeholder_for(names.back());
}

// Of "Bearer " and its like at the front. 0 if there is none.
std::size_t scheme_size(std::string_view value) {
  constexpr std::size_t kLongestScheme = 7;
  const std::string start = lowercase(value.substr(0, kLongestScheme));
  const bool has_scheme = start.starts_with("bearer ") || start.starts_with("basic ") ||
                          start.starts_with("token ") || start.starts_with("apikey ");
  return has_scheme ? start.find(' ') + 1 : 0;
}

std::size_t quote_size(std::string_view text) {
  for (const std::string_view quote : {R"(""")", "'''", R"(\")", R"(")", "'"}) {
    if (text.starts_with(quote)) return quote.size();
  }
  return 0;
}

// Where the next long run of letters and digits ends. It rules out most of a text quickly.
std::size_t end_of_long_run(std::string_view text, std::size_t at) {
  constexpr std::size_t kShortestRun = 16;
  for (std::size_t length = 0; at < text.size(); ++at) {
    length = is_alphanumeric(text[at]) ? length + 1 : 0;
    if (length == kShortestRun) return at;
  }
  return std::string_view::npos;
}

// A run of text up to a space, a quote or "=": a URL, a path, a package or a lone word.
struct Chunk {
  std::size_t end = 0;
  bool is_path = false;
  bool is_of_git = false;
  bool is_webhook = false;  // whose path is its password

  static Chunk at(std::string_view whole, std::size_t start) {
    const std::size_t end = first_of(whole, " \t\r\n\"'`=<>", start);
    const std::string_view text = whole.substr(start, end - start);
    const auto has = [&](std::string_view part) { return text.find(part) != std::string::npos; };
    const std::string_view front = text.substr(0, 200);
    return {end,
            (front.find('/') != std::string_view::npos && holds_no_secret(front)) ||
                text.starts_with("sha256") || text.starts_with("sha512"),
            has("git"), has("://") && (has("hooks") || has("/bot"))};
  }
};

// A program that takes its password after a short flag.
struct PasswordFlag {
  std::string_view program;
  std::string_view flag;
  bool is_joined = false;  // what follows a space is another argument
};

constexpr auto kPasswordFlags = std::to_array<PasswordFlag>({
    {"mysql", "-p", true},
    {"mysqldump", "-p", true},
    {"mysqladmin", "-p", true},
    {"mariadb", "-p", true},
    {"mariadb-dump", "-p", true},
    {"mongosh", "-p"},
    {"sshpass", "-p"},
    {"redis-cli", "-a"},
    {"sqlcmd", "-P"},
});

// Finds credentials within a command, a URL or prose, and copies the rest.
class InlineMasker {
 public:
  // `name` is what the whole text is the value of.
  InlineMasker(std::string_view text, bool is_prose, NameKind name, MaskedNames& names)
      : text_(text), is_prose_(is_prose), names_(names) {
    trust_until(name, text.size());
  }

  std::string run() {
    while (at_ < text_.size()) {
      if (at_ >= chunk_.end) chunk_ = Chunk::at(text_, at_);
      if (is_word_letter(text_[at_])) {
        take_word();
      } else if (text_.substr(at_).starts_with("://")) {
        take_url_login();
      } else {
        if (first_of(text_.substr(at_, 1), ";|&\n") == 0) password_flag_ = nullptr;
        copy_until(at_ + 1);
      }
    }
    return std::move(result_);
  }

 private:
  struct Span {
    std::size_t start = 0;
    std::size_t end = 0;
  };

  [[nodiscard]] std::string_view text_of(Span span) const {
    return text_.substr(span.start, span.end - span.start);
  }

  void copy_until(std::size_t end) {
    result_ += text_of({at_, end});
    at_ = end;
  }

  void mask(Span span, std::string_view name) {
    copy_until(span.start);
    result_ += placeholder_noted(name, names_);
    at_ = span.end;
  }

  void trust_until(NameKind name, std::size_t end) {
    if (name <= NameKind::Endpoint) trusted_end_ = std::max(trusted_end_, end);
  }

  void take_url_login() {
    copy_until(at_ + 3);
    const std::string_view authority = text_of({at_, first_of(text_, "/ \t\n\"'\\", at_)});
    const std::size_t sign = authority.rfind('@');
    if (sign == std::string_view::npos) return;
    const std::size_t colon = std::min(authority.find(':'), sign);
    const std::string_view password = colon < sign ? text_of({at_ + colon + 1, at_ + sign}) : "";
    if (looks_random(authority.substr(0, colon))) {
      mask({at_, at_ + sign}, "PASSWORD");
    } else if (is_prose_ ? looks_random(password) : !holds_no_secret(password)) {
      mask({at_ + colon + 1, at_ + sign}, "PASSWORD");
    }
  }

  // A commit that a package is pinned to, or what follows /accounts/ and its like.
  [[nodiscard]] bool is_identifier(Span word) const {
    if (word.start < trusted_end_ || chunk_.is_path) return true;
    const char before = word.start > 0 ? text_[word.start - 1] : ' ';
    if (first_not_of(text_, "0123456789abcdef", word.start) == word.end &&
        (before == '@' || before == '#' || chunk_.is_of_git ||
         text_.substr(0, word.start).ends_with("sha256:"))) {
      return true;
    }
    if (before != '/' || chunk_.is_webhook) return false;
    std::string_view folder = previous_word_;
    if (folder.ends_with('s')) folder.remove_suffix(1);
    return judge_name(folder) == NameKind::Identifier;
  }

  void take_word() {
    const Span span{at_, end_of_word(text_, at_)};
    const std::string_view word = text_of(span);
    if (take_password_flag(word)) return;
    if ((!is_prose_ || chunk_.is_webhook) && looks_random(word) && !is_identifier(span)) {
      return mask(span, "VALUE");
    }
    previous_word_ = word;
    copy_until(span.end);
    if (word == "Bearer" && text_.substr(at_).starts_with(' ')) {
      return judge("TOKEN", NameKind::Credential, value_at(at_ + 1, false));
    }
    if (word == "-u" || word == "--user") return take_login_argument();
    const Span value = value_after(span);
    if (value.start == value.end) return;
    const bool in_query =
        span.start > 0 && (text_[span.start - 1] == '?' || text_[span.start - 1] == '&');
    const NameKind kind = judge_name(word);
    // In a query only the name of an identifier excuses a random value.
    if (in_query) trusted_end_ = 0;
    judge(word, kind, value);
  }

  bool take_password_flag(std::string_view word) {
    const auto* known = std::ranges::find(kPasswordFlags, word, &PasswordFlag::program);
    if (known != kPasswordFlags.end()) password_flag_ = known;
    if (password_flag_ == nullptr || !word.starts_with(password_flag_->flag)) return false;
    copy_until(at_ + password_flag_->flag.size());
    Span value = value_at(password_flag_->is_joined ? at_ : first_not_of(text_, " ", at_), false);
    if (text_of(value).ends_with(":*")) value.end -= 2;  // a permission's wildcard
    password_flag_ = nullptr;
    judge("PASSWORD", NameKind::Credential, value);
    return true;
  }

  // curl's USER:PASSWORD, and not docker's UID:GID.
  void take_login_argument() {
    const Span login = value_at(first_not_of(text_, " =", at_), false);
    const std::size_t colon = text_of(login).find(':');
    if (colon == std::string_view::npos || text_of(login).substr(colon).starts_with("://")) return;
    judge("PASSWORD", NameKind::Doubtful, {login.start + colon + 1, login.end});
  }

  void judge(std::string_view name, NameKind kind, Span value) {
    const std::string_view text = text_of(value);
    trust_until(kind, value.end);
    if (text.starts_with("--") || text.starts_with('[') || text.starts_with('{')) return;
    const bool is_convincing = !is_prose_ || (is_word_with(text, "_-+/=.:") && looks_random(text));
    if (is_convincing && is_named_credential(kind, text)) mask(value, name);
  }

  // In `name=value`, `name: value`, `"name": "value"` and `--name value`.
  [[nodiscard]] Span value_after(Span name) const {
    const bool is_quoted = name.start > 0 && name.end < text_.size() &&
                           (text_[name.end] == '"' || text_[name.end] == '\'') &&
                           text_[name.end] == text_[name.start - 1];
    const std::size_t sign = first_not_of(text_, " ", name.end + (is_quoted ? 1 : 0));
    const std::string_view rest = text_.substr(sign);
    if (text_.substr(0, name.start).ends_with("${") &&
        (rest.starts_with(":-") || rest.starts_with(":="))) {
      return value_at(sign + 2, true);
    }
    if (rest.starts_with('=') || (rest.starts_with(':') && !rest.starts_with("://"))) {
      // `NAME= command` sets nothing, and `token:*` is a pattern.
      const bool is_spaced = rest.starts_with(':') || sign > name.end;
      return value_at(is_spaced ? first_not_of(text_, " ", sign + 1) : sign + 1, true);
    }
    return text_of(name).starts_with("--") && sign > name.end ? value_at(sign, true) : Span{};
  }

  [[nodiscard]] Span value_at(std::size_t start, bool may_have_scheme) const {
    // Bounded, as each word of a long line may ask.
    constexpr std::size_t kLongestValue = 8192;
    const std::string_view near = text_.substr(0, start + kLongestValue);
    const std::string_view rest = near.substr(start);
    const std::size_t quote = quote_size(rest);
    start += quote;
    if (may_have_scheme) start += scheme_size(near.substr(start));
    if (quote > 0) return {start, std::min(near.find(rest.substr(0, quote), start), near.size())};
    if (near.substr(start).starts_with("${")) return {start, first_of(near, " \"'", start)};
    return {start, first_of(near, " \t\r\n\"'\\&;,)]}", start)};
  }

  std::string_view text_;
  bool is_prose_;
  MaskedNames& names_;
  std::string result_;
  std::size_t at_ = 0;
  std::size_t trusted_end_ = 0;  // before it, a random word is an identifier
  Chunk chunk_;
  std::string_view previous_word_;
  const PasswordFlag* password_flag_ = nullptr;  // of the command that the text is in
};

// A word of a command that is `NAME=VALUE` or `--name=VALUE` has no shell to end its value.
bool mask_assignment(std::string& word, MaskedNames& names) {
  const std::size_t sign = end_of_word(word, 0);
  if (sign == 0 || sign == word.size() || word[sign] != '=' ||
      word.find_first_of(kSpaces) != std::string::npos) {
    return false;
  }
  const std::string name = word.substr(0, sign);
  std::string value = word.substr(sign + 1);
  if (!is_named_credential(judge_name(name), value)) return false;
  mask_whole(name, value, names);
  word = name + "=" + value;
  return true;
}

// What find_secrets() matched at `at`, from where the secret itself starts.
std::pair<std::size_t, std::size_t> extent_of_secret(std::string_view text, std::size_t at) {
  const std::string_view rest = text.substr(at);
  if (rest.starts_with("://")) return {first_of(text, ":", at + 3) + 1, first_of(text, "@", at)};
  if (rest.starts_with('P')) {
    // Its lines go up to the closing dashes, or to the end of the string that holds it.
    const std::size_t start = first_not_of(text, "-", first_of(text, "-:", at));
    return {start, std::min(text.find("-----", start), first_of(text, "\"", start))};
  }
  if (lowercase(rest.substr(0, 4)) == "aws_") {
    at = first_not_of(text, " \t:=\"'", end_of_word(text, at));
    return {at, at + 40};
  }
  std::size_t end = end_of_word(text, at);
  while (end + 1 < text.size() && text[end] == '.' && is_word_letter(text[end + 1])) {
    end = end_of_word(text, end + 1);
  }
  return {at, end};
}

}  // namespace

void mask_whole(std::string_view name, std::string& value, MaskedNames& names) {
  const std::size_t start = scheme_size(value);
  if (holds_no_secret(trim(std::string_view(value).substr(start)))) return;
  value = value.substr(0, start) + placeholder_noted(name, names);
}

void mask_value(std::string_view name, std::string& value, MaskedNames& names) {
  const NameKind kind = judge_name(name);
  const std::string_view credential = std::string_view(value).substr(scheme_size(value));
  if (is_named_credential(kind, credential) ||
      (kind == NameKind::Plain && value.starts_with("Bearer "))) {
    return mask_whole(name, value, names);
  }
  if (mask_assignment(value, names)) return;
  const std::size_t known = names.size();
  const bool is_one_word = is_word_with(value.substr(0, value.find_last_not_of('=') + 1), "_-+/.");
  std::string masked = InlineMasker(value, false, kind, names).run();
  mask_issued_tokens(masked, names);
  // A key in base64, or a JWT, is several words, and not each of them looks random.
  if (names.size() > known && is_one_word && !value.starts_with('-')) {
    names.resize(known);
    masked = placeholder_noted(name, names);
  }
  value = std::move(masked);
}

void mask_prose(std::string& text, MaskedNames& names) {
  std::string masked;
  std::size_t copied = 0;
  for (std::size_t at = end_of_long_run(text, 0); at != std::string::npos;
       at = end_of_long_run(text, copied)) {
    const std::size_t start = text.rfind('\n', at) + 1;
    const std::size_t end = first_of(text, "\n", at);
    const std::string_view line = std::string_view(text).substr(start, end - start);
    masked.append(text, copied, start - copied);
    masked += InlineMasker(line, true, NameKind::Plain, names).run();
    copied = end;
  }
  if (copied > 0) text = masked.append(text, copied);
  mask_issued_tokens(text, names);
}

void mask_assignments(std::string& script, MaskedNames& names) {
  for (std::size_t sign = script.find('='); sign != std::string::npos;
       sign = script.find('=', sign + 1)) {
    const std::size_t end = sign > 0 && script[sign - 1] == ' ' ? sign - 1 : sign;
    std::size_t start = end;
    while (start > 0 && (is_capital(script[start - 1]) || is_digit(script[start - 1]) ||
                         script[start - 1] == '_')) {
      --start;
    }
    const std::string name = script.substr(start, end - start);
    if (name.size() < 3 || judge_name(name) < NameKind::Doubtful) continue;
    const std::size_t after = end < sign ? first_not_of(script, " ", sign + 1) : sign + 1;
    const std::size_t quote = quote_size(std::string_view(script).substr(after));
    const std::size_t from = after + quote;
    const std::string value = script.substr(from, first_of(script, " \t\r\n;\"'", from) - from);
    // With spaces and no quotes it is an expression.
    if ((quote == 0 && end < sign) || !is_word_with(value, "_-+/=:@!#%") ||
        !is_named_credential(NameKind::Doubtful, value)) {
      continue;
    }
    script.replace(from, value.size(), placeholder_noted(name, names));
  }
}

void mask_issued_tokens(std::string& text, MaskedNames& names) {
  std::string masked;
  std::size_t copied = 0;
  for (const protocol::SecretMatch& match : protocol::find_secrets(text, 0, text.size())) {
    if (match.offset < copied) continue;
    const auto [start, end] = extent_of_secret(text, match.offset);
    masked.append(text, copied, start - copied).append(placeholder_noted("VALUE", names));
    copied = std::max(start, end);
  }
  if (copied > 0) text = masked.append(text, copied);
}

}  // namespace corral::agent
