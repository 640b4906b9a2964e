// The formats are many and loosely kept, and a comment may hold an old password. So the text is not
// parsed as any one of them: several searches mark what may be a credential, and the marks add up.
#include "workspace/scan/placeholders.h"

#include <algorithm>

#include "base/letters.h"
#include "base/text.h"
#include "protocol/secret_detectors.h"

namespace corral::workspace {
namespace {

constexpr std::size_t kNotFound = std::string_view::npos;
constexpr std::size_t kLongestName = 200;

bool is_listed(std::string_view word, std::string_view list) {
  return std::ranges::count(split(list, ' '), word) > 0;
}

bool is_name_letter(char letter) {
  return is_alphanumeric(letter) || letter == '_' || letter == '-' || letter == '.';
}

bool is_token_letter(char letter) {
  return is_alphanumeric(letter) || letter == '_' || letter == '-' || letter == '+' ||
         letter == '/' || letter == '~';
}

// "dbPassword" and "DB_PASSWORD" both give "db password".
std::string words_of_name(std::string_view name) {
  std::string words;
  for (std::size_t at = 0; at < name.size(); ++at) {
    if (at > 0 && is_capital(name[at]) && name[at - 1] >= 'a') words += ' ';
    words += is_alphanumeric(name[at]) && !is_digit(name[at]) ? name[at] : ' ';
  }
  return lowercase(words);
}

bool is_secret_word(std::string_view word) {
  const auto ends_word = [&](std::string_view ending) { return word.ends_with(ending); };
  return is_listed(word,
                   "pw auth authorization pin private signature pat creds otp seed mnemonic "
                   "hmac pepper jwt bearer dsn") ||
         (!is_listed(word, "bypass compass") &&
          std::ranges::any_of(split("secret secrets password passwords passwd passphrase pass pwd "
                                    "token key keys credential credentials salt cookie",
                                    ' '),
                              ends_word));
}

// TOKEN_TTL and AUTH_URL say something about a secret.
bool only_describes(std::string_view name) {
  const std::string text = words_of_name(name);
  const std::vector<std::string_view> words = split(text, ' ');
  constexpr std::string_view kEndings =
      "url uri host port ttl path file dir name user username email type mode method provider "
      "enabled expiry expiration expires in length size header prefix algorithm region domain "
      "issuer audience timeout version endpoint lifetime seconds minutes hours days rounds";
  return !words.empty() && is_listed(words.back(), kEndings);
}

// SORT_KEY is another kind of key.
bool names_a_secret(std::string_view name) {
  const std::string text = words_of_name(name);
  const std::vector<std::string_view> words = split(text, ' ');
  if (words.empty() || text.ends_with("sort key") || text.ends_with("partition key")) return false;
  return !only_describes(name) && std::ranges::any_of(words, is_secret_word);
}

// $NAME, ${NAME}, $(command) or a template's {{ name }} or <%= code %>. A password may begin with a
// dollar sign too.
bool is_reference(std::string_view value) {
  if (value.starts_with("{{")) return value.ends_with("}}");
  // Code with a fallback, as in ENV["A"] || "b", may spell a password out.
  if (value.starts_with("<%"))
    return value.ends_with("%>") && value.find_first_of("{|,") == kNotFound;
  if (value.starts_with("$(")) return value.ends_with(')');
  if (!value.starts_with('$')) return false;
  if (value.starts_with("${") && value.ends_with('}')) {
    return is_word_with(value.substr(2, value.size() - 3), "_");
  }
  return value.size() > 1 && !is_digit(value[1]) &&
         std::all_of(value.begin() + 1, value.end(),
                     [](char it) { return is_capital(it) || is_digit(it) || it == '_'; });
}

// "mypass" is in a comment of each database.yml that Rails makes.
bool gives_nothing_away(std::string_view value) {
  return value.empty() || value == kMaskPlaceholder || is_reference(value) ||
         is_listed(lowercase(value), "true false yes no on off null none mypass 0 1 { [ {} []");
}

// Words change between digits, capitals and small letters seldom, and keys often.
bool looks_random(std::string_view word) {
  const auto kind_of = [](char it) { return is_digit(it) ? 0 : (is_capital(it) ? 1 : 2); };
  std::size_t length = 0;
  std::size_t changes = 0;
  for (std::size_t at = 0; at < word.size(); ++at) {
    if (!is_alphanumeric(word[at])) {
      length = changes = 0;
      continue;
    }
    const int before = length == 0 ? kind_of(word[at]) : kind_of(word[at - 1]);
    if (before != kind_of(word[at]) && (before != 1 || is_digit(word[at]))) ++changes;
    ++length;
    if ((length >= 8 && changes >= 4) || (length >= 12 && changes >= 3 && word.size() >= 24) ||
        length >= 32) {
      return true;
    }
  }
  return false;
}

class CredentialFinder {
 public:
  CredentialFinder(std::string_view text, FileRole role) : text_(text), role_(role) {}

  std::vector<TextSpan> find() {
    mark_known_shapes();
    if (role_ == FileRole::Markup) {
      for (std::size_t at = 0; at < text_.size(); at = next_of("<", at + 1))
        mark_element({at, next_of("<", at + 1)});
    } else if (role_ == FileRole::ToolSettings) {
      for (std::size_t at = 0; at < text_.size();) at = mark_if_comment(at);
    } else if (role_ != FileRole::Other) {
      for (std::size_t at = 0; at < text_.size();) at = mark_line(at) + 1;
    }
    std::ranges::sort(spans_);
    std::vector<TextSpan> merged;
    for (const TextSpan& span : spans_) {
      if (merged.empty() || span.from > merged.back().to) merged.push_back(span);
      merged.back().needs_quotes |= span.needs_quotes && span.from == merged.back().from;
      merged.back().to = std::max(merged.back().to, span.to);
    }
    return merged;
  }

 private:
  [[nodiscard]] std::string_view part(TextSpan span) const {
    return text_.substr(span.from, span.to - span.from);
  }
  [[nodiscard]] std::size_t next_of(std::string_view letters, std::size_t at) const {
    return std::min(text_.find_first_of(letters, at), text_.size());
  }
  [[nodiscard]] std::size_t line_end(std::size_t at) const { return next_of("\r\n", at); }

  [[nodiscard]] TextSpan trimmed(TextSpan span) const {
    const std::string_view rest = trim(part(span));
    if (rest.empty()) return {span.to, span.to};
    const auto from = static_cast<std::size_t>(rest.data() - text_.data());
    return {from, from + rest.size()};
  }

  void mark(TextSpan span) {
    if (!gives_nothing_away(part(span))) spans_.push_back(span);
  }

  void mark_known_shapes() {
    std::size_t done = 0;
    for (const protocol::SecretMatch& match : protocol::find_secrets(text_, 0, text_.size())) {
      const std::size_t at = match.offset;
      if (match.kind == protocol::kPrivateKeyKind && text_[at] == 'P') {
        if (at >= done) done = mark_private_key(at);
        continue;
      }
      // An access key's secret half has no shape of its own, and often stands beside it.
      const std::size_t reach = std::min(text_.size(), at + protocol::kSecretContextBytes);
      const std::size_t end = at + std::min(part({at, reach}).find_first_of("\r\n"), reach - at);
      if (text_[at] == ':') {
        mark_login({at, end});
      } else if (match.kind != protocol::kAwsSecretKind) {
        const auto* last =
            std::find_if_not(text_.begin() + at, text_.begin() + end, is_name_letter);
        mark({at, static_cast<std::size_t>(last - text_.begin())});
      }
      if (match.kind.starts_with("AWS")) mark_random_words({at, end}, 40);
    }
  }

  // From its heading to its last line, or else to the end of the text.
  std::size_t mark_private_key(std::size_t at) {
    const std::size_t near = at - std::min(at, kLongestName);
    const std::size_t heading = part({near, at}).rfind("-----BEGIN");
    const std::size_t last = text_.find("-----END", at);
    const std::size_t dashes = last == kNotFound ? last : text_.find("-----", last + 5);
    const std::size_t end = dashes == kNotFound ? text_.size() : dashes + 5;
    mark({heading == kNotFound ? at : near + heading, end});
    return end;
  }

  [[nodiscard]] TextSpan attribute_of(TextSpan element, std::string_view opening) const {
    const std::size_t at = part(element).find(opening);
    if (at == kNotFound) return {element.to, element.to};
    const std::size_t from = element.from + at + opening.size();
    return {from, from + std::min(part({from, element.to}).find('"'), element.to - from)};
  }

  // JetBrains' <env name="" value=""> and NuGet's <add key="" value="">.
  void mark_element(TextSpan element) {
    const bool is_env = part(element).starts_with("<env ");
    if (!is_env && !part(element).starts_with("<add ")) return;
    const TextSpan value = attribute_of(element, " value=\"");
    const std::string_view name = part(attribute_of(element, is_env ? " name=\"" : " key=\""));
    const bool is_location = part(value).find("://") != kNotFound;
    const bool is_variable = part(value).starts_with('%') && part(value).ends_with('%');
    if (names_a_secret(name) && !is_variable && (is_env || !is_location)) mark(value);
    mark_login(value);
  }

  // A parser has judged the rest of such a file. Returns what follows the comment, text or letter.
  std::size_t mark_if_comment(std::size_t at) {
    const std::string_view rest = text_.substr(at);
    if (rest.starts_with('"')) {
      for (++at; at < text_.size() && text_[at] != '"' && text_[at] != '\n'; ++at)
        at += text_[at] == '\\' ? 1 : 0;
      return at + 1;
    }
    if (!rest.starts_with("//") && !rest.starts_with("/*") && !rest.starts_with('#')) return at + 1;
    const std::size_t end =
        rest.starts_with("/*") ? std::min(text_.find("*/", at), text_.size()) : line_end(at);
    while (at < end) at = mark_line(at) + 1;
    return at;
  }

  // Returns the end of the line, or of the last line of a value that it begins.
  std::size_t mark_line(std::size_t start) {
    const TextSpan line{start, line_end(start)};
    std::size_t end = line.to;
    bool is_nested = false;  // in another's value, as in a connection string
    for (std::size_t at = start; at < line.to; ++at) {
      if ((text_[at] != '=' && text_[at] != ':') || text_.substr(at).starts_with("://")) continue;
      const std::string_view name = name_before({start, at});
      if (!name.empty() && ((role_ == FileRole::Secrets && !is_nested) || names_a_secret(name))) {
        if (!is_nested && mark_structure(line, at)) continue;
        const TextSpan value = value_after(line, at, is_nested);
        mark(value);
        mark_old_values({value.to, std::max(value.to, line.to)});
        end = std::max(end, value.to);
        if (!gives_nothing_away(part(value))) at = std::max(at, value.to - 1);
      }
      is_nested = is_nested || (at < line.to && text_[at] == '=');
    }
    for (std::size_t at = start; at < line.to; at = next_of(" \t\r\n", at) + 1) {
      mark_login({at, next_of(" \t\r\n", at)});
    }
    mark_random_words(line, 0);
    if (role_ >= FileRole::Env && role_ != FileRole::ToolSettings) mark_bare_line(line);
    return end;
  }

  // A list or a table of JSON, TOML or Terraform, and JSON's bare words. False for any other value.
  bool mark_structure(TextSpan line, std::size_t separator) {
    const char before = text_[separator - 1];
    const bool is_json = text_[separator] == ':' && before == '"';
    std::size_t at = std::min(text_.find_first_not_of(" \t", separator + 1), line.to);
    if (role_ == FileRole::Env || at == line.to ||
        (!is_json && (text_[separator] != '=' || before != ' '))) {
      return false;
    }
    if (text_[at] != '[' && text_[at] != '{') return is_json && mark_json_word(at);
    // What lies within one has been marked with it.
    if (at < structure_end_) return true;
    const bool has_lines = trimmed({at + 1, line.to}).from == line.to;
    const bool has_text = part({at, line.to}).find_first_of("\"'") != kNotFound;
    if (text_.substr(at).starts_with("{{") || !(is_json || has_lines || has_text)) return false;
    std::vector<TextSpan> values;
    for (int depth = 0; at < text_.size();) {
      if (text_[at] == '[' || text_[at] == '{') ++depth;
      if ((text_[at] == ']' || text_[at] == '}') && --depth == 0) break;
      at = take_scalar(at, values);
    }
    // A password may begin with a bracket too.
    if (!is_json && !has_lines && (at == text_.size() || !ends_value(at + 1))) return false;
    structure_end_ = at;
    std::ranges::for_each(values, [&](TextSpan value) { mark(value); });
    return true;
  }

  [[nodiscard]] bool ends_value(std::size_t at) const {
    const std::size_t next = std::min(text_.find_first_not_of(" \t", at), text_.size());
    return next_of("\r\n,]}", next) == next || (next > at && text_[next] == '#');
  }

  bool mark_json_word(std::size_t at) {
    const TextSpan word{at, next_of(" \t\r\n,]}", at), true};
    const bool is_number = part(word).find_first_not_of("0123456789.-") == kNotFound;
    if (!ends_value(word.to) || !(is_number || is_listed(part(word), "true false null")))
      return false;
    mark(word);
    return true;
  }

  // Adds the text or number at `at`, unless it is a name or only describes. Returns what follows.
  std::size_t take_scalar(std::size_t at, std::vector<TextSpan>& values) const {
    const bool is_text = text_[at] == '"' || text_[at] == '\'';
    if (!is_text && !is_name_letter(text_[at])) return at + 1;
    TextSpan value{at, at, true};
    if (is_text) {
      value = {at + 1, at + 1};
      while (value.to < text_.size() && text_[value.to] != '\n' && text_[value.to] != text_[at]) {
        value.to += text_[value.to] == '\\' ? 2 : 1;
      }
      value.to = std::min(value.to, text_.size());
    }
    while (!is_text && value.to < text_.size() && is_name_letter(text_[value.to])) ++value.to;
    const std::size_t end = std::min(value.to + (is_text ? 1 : 0), text_.size());
    const std::size_t after = text_.find_first_not_of(" \t", end);
    const std::size_t sign = text_.find_last_not_of(" \t", at - 1);
    const bool is_name = after != kNotFound && (text_[after] == ':' || text_[after] == '=');
    const bool is_named = text_[sign] == ':' || text_[sign] == '=';
    if (!is_name && (is_text || is_digit(text_[at])) &&
        !(is_named && role_ != FileRole::Secrets && only_describes(name_before({0, sign})))) {
      values.push_back(value);
    }
    return end;
  }

  // As in `PASSWORD=new # was Summer2024`.
  void mark_old_values(TextSpan rest) {
    constexpr std::size_t kShortestPassword = 6;
    const std::size_t comment = part(rest).substr(0, 8).find(" #");
    if (comment == kNotFound) return;
    for (std::size_t at = rest.from + comment + 2; at < rest.to; at = next_of(" \r\n", at) + 1) {
      const TextSpan word{at, next_of(" \r\n", at)};
      const auto is_letter = [](char it) { return is_alphanumeric(it) && !is_digit(it); };
      if (word.to - at >= kShortestPassword && std::ranges::any_of(part(word), is_digit) &&
          std::ranges::any_of(part(word), is_letter) && part(word).find("://") == kNotFound) {
        mark(word);
      }
    }
  }

  // The lines between `<<END` and END.
  [[nodiscard]] TextSpan here_document(TextSpan line, std::string_view opening) const {
    const std::string_view end =
        trim(opening.substr(std::min(opening.find_first_not_of("<-~"), opening.size())));
    std::size_t at = line.to + 1;
    while (at < text_.size() && trim(part({at, line_end(at)})) != end) at = line_end(at) + 1;
    return trimmed({line.to, std::min(at, text_.size())});
  }

  // It sets nothing, so it is a value that was pasted by itself, or the rest of one.
  void mark_bare_line(TextSpan line) {
    if (part(line).starts_with("\xef\xbb\xbf")) line.from += 3;
    line = trimmed(line);
    const std::string_view text = part(line);
    const std::string_view separators = role_ == FileRole::Env ? "=" : "=:[";
    if (text.find_first_of(separators) == kNotFound && text.find(": ") == kNotFound &&
        !text.starts_with('#') && std::ranges::any_of(text, is_alphanumeric)) {
      const bool closes_quote = text.ends_with('"') || text.ends_with('\'');
      mark({line.from, line.to - (closes_quote && text.front() != text.back() ? 1 : 0)});
    }
  }

  [[nodiscard]] std::string_view name_before(TextSpan span) const {
    span.from = std::max(span.from, span.to - std::min(span.to, kLongestName));
    std::string_view text = part(span);
    text = text.substr(0, text.find_last_not_of(" \t\"'\\") + 1);
    const auto start = std::find_if_not(text.rbegin(), text.rend(), is_name_letter);
    return text.substr(text.rend() - start);
  }

  [[nodiscard]] TextSpan value_after(TextSpan line, std::size_t separator, bool is_nested) const {
    const std::size_t at = std::min(text_.find_first_not_of(" \t", separator + 1), line.to);
    const std::string_view rest = part({at, line.to});
    if (rest.find_first_of("\"'`") == 0) {
      if (const TextSpan inner = within_quotes(at); inner.to != kNotFound) return inner;
    }
    if (is_nested) return before_closing_quote(line, {at, next_of(" \t\r\n;&", at)});
    if (text_[separator] == ':' && rest.size() <= 2 && rest.find_first_of("|>") == 0) {
      return indented_block(line);
    }
    if (rest.starts_with("<<") && role_ != FileRole::Env &&
        is_word_with(trim(rest.substr(2)), "-~_")) {
      return here_document(line, rest);
    }
    if (rest.ends_with('\\')) {
      std::size_t end = line.to;
      while (end < text_.size() && text_[end - 1] == '\\') {
        end = line_end(next_of("\n", end) + 1);
      }
      return {at, end};
    }
    const std::size_t comment = part({separator, line.to}).find(" #");
    if (comment == kNotFound) return trimmed({at, line.to});
    return trimmed({at, std::max(at, separator + comment)});
  }

  // A quotation mark at its end may close the value around it.
  [[nodiscard]] TextSpan before_closing_quote(TextSpan line, TextSpan word) const {
    const std::size_t last = part(word).find_last_not_of(",)]}");
    if (last == kNotFound) return word;
    const char mark = part(word)[last];
    const bool closes = (mark == '"' || mark == '\'') &&
                        std::ranges::count(part({line.from, word.from}), mark) % 2 == 1;
    return closes ? TextSpan{word.from, word.from + last} : word;
  }

  // It has no end unless the quotes close where a value can end: the shell reads 'a'\''b' as one.
  [[nodiscard]] TextSpan within_quotes(std::size_t open) const {
    const std::string triple(3, text_[open]);
    const std::string quote = text_.substr(open).starts_with(triple) ? triple : triple.substr(2);
    const std::size_t from = open + quote.size();
    for (std::size_t at = from; at < text_.size(); ++at) {
      if (text_[at] == '\\' && quote != "'") {
        ++at;
      } else if (text_.substr(at).starts_with(quote)) {
        const std::size_t after = at + quote.size();
        const bool is_closed = next_of(" \t\r\n,;}]\"'", after) == after;
        return {from, is_closed && !text_.substr(after).starts_with(quote) ? at : kNotFound};
      }
    }
    return {from, kNotFound};
  }

  // The lines of YAML that follow `name: |`.
  [[nodiscard]] TextSpan indented_block(TextSpan line) const {
    const std::size_t depth = part(line).find_first_not_of(' ');
    std::size_t end = line.to;
    for (std::size_t at = end + 1; at < text_.size(); at = line_end(at) + 1) {
      const std::size_t indent = part({at, line_end(at)}).find_first_not_of(' ');
      if (indent <= depth) break;
      if (indent != kNotFound) end = line_end(at);
    }
    return trimmed({line.to, end});
  }

  // The password of scheme://user:password@host, or of user:password@host.
  void mark_login(TextSpan word) {
    const std::string_view text = part(word).substr(0, part(word).find_first_of(" \t"));
    const std::size_t at = text.rfind('@');
    if (at == kNotFound) return;
    const std::size_t scheme = text.substr(0, at).find("://");
    const std::size_t colon = text.find(':', scheme == kNotFound ? 0 : scheme + 3);
    if (colon > at || text.substr(0, colon).ends_with("mailto")) return;
    const std::size_t port_end = text.find_first_not_of("0123456789", colon + 1);
    if (port_end > colon + 1 && text[port_end] == '/') return;
    mark({word.from + colon + 1, word.from + at});
  }

  void mark_random_words(TextSpan line, std::size_t shortest) {
    const bool is_url = part(line).find("://") != kNotFound;
    const auto belongs = [&](char it) { return is_token_letter(it) && (it != '/' || !is_url); };
    const auto* const end = text_.begin() + line.to;
    for (const auto* first = text_.begin() + line.from; first != end;) {
      const auto* last = std::find_if_not(first, end, belongs);
      const TextSpan word{static_cast<std::size_t>(first - text_.begin()),
                          static_cast<std::size_t>(last - text_.begin())};
      const std::string_view rest(last, end);
      const bool is_name = word.from == line.from && rest.starts_with('=') && rest.size() > 2;
      if (!is_name && word.to - word.from >= shortest && looks_random(part(word))) mark(word);
      first = last == end ? end : last + 1;
    }
  }

  std::string_view text_;
  FileRole role_;
  std::vector<TextSpan> spans_;
  std::size_t structure_end_ = 0;
};

}  // namespace

std::vector<TextSpan> find_credentials(std::string_view text, FileRole role) {
  return CredentialFinder(text, role).find();
}

std::string with_placeholders(std::string_view text, const std::vector<TextSpan>& spans) {
  std::string masked;
  std::size_t done = 0;
  for (const TextSpan& span : spans) {
    const std::string_view quote = span.needs_quotes ? "\"" : "";
    masked.append(text.substr(done, span.from - done)).append(quote);
    masked.append(kMaskPlaceholder).append(quote);
    done = span.to;
  }
  return masked.append(text.substr(done));
}

}  // namespace corral::workspace
