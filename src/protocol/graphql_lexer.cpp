#include "protocol/graphql_lexer.h"

#include <algorithm>

#include "protocol/graphql.h"

namespace corral::protocol {
namespace {

constexpr std::string_view kGraphqlNameLetters =
    "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
constexpr std::string_view kBlockQuote = R"(""")";

std::string_view take_front(std::string_view& text, std::size_t size) {
  const std::string_view front = text.substr(0, size);
  text.remove_prefix(front.size());
  return front;
}

void skip_ignored(std::string_view& text) {
  while (true) {
    take_front(text, text.find_first_not_of(" \t\r\n,"));
    if (!text.starts_with('#')) return;
    const std::string_view comment = take_front(text, text.find('\n'));
    if (comment.substr(0, comment.size() - 1).find('\r') != std::string_view::npos) {
      throw GraphqlError("a comment has a carriage return in it");
    }
  }
}

// The specification's BlockStringValue: no shared indentation, and no blank line at either end.
std::string block_value(std::string_view raw) {
  constexpr std::size_t kNone = std::string_view::npos;
  std::string text;
  std::size_t indent = kNone;
  std::vector<std::string_view> lines = {take_front(raw, raw.find_first_of("\r\n"))};
  while (!raw.empty()) {
    take_front(raw, raw.starts_with("\r\n") ? 2 : 1);
    lines.push_back(take_front(raw, raw.find_first_of("\r\n")));
    indent = std::min(indent, lines.back().find_first_not_of(" \t"));
  }
  std::size_t end = 0;
  for (std::string_view& line : lines) {
    const bool is_blank = line.find_first_not_of(" \t") == kNone;
    if (is_blank && text.empty()) continue;
    if (&line != lines.data()) take_front(line, indent);
    text.append(line) += '\n';
    if (!is_blank) end = text.size() - 1;
  }
  text.resize(end);
  return text;
}

std::string take_block_text(std::string_view& text) {
  text.remove_prefix(kBlockQuote.size());
  const std::string_view content = take_front(text, text.find(kBlockQuote));
  take_front(text, kBlockQuote.size());
  if (text.empty() || text.starts_with('"') || content.ends_with('\\')) {
    throw GraphqlError("a block string has an escaped or unclear end");
  }
  return block_value(content);
}

// Its escapes are JSON's, but a tab needs none.
std::string take_quoted_text(std::string_view& text) {
  std::string json(take_front(text, 1));
  while (!text.empty() && !text.starts_with('"')) {
    const std::string_view piece = take_front(text, text.starts_with('\\') ? 2 : 1);
    json += piece == "\t" ? "\\t" : piece;
  }
  std::optional<ValueTree> value = read_json(json += take_front(text, 1));
  if (!value) throw GraphqlError("a string is malformed");
  return std::move(value->text);
}

std::string take_number(std::string_view& text) {
  const std::string_view number = take_front(text, text.find_first_not_of("0123456789+-.eE"));
  if (!read_json(number) || text.substr(0, 1).find_first_of(kGraphqlNameLetters) == 0) {
    throw GraphqlError("a number is malformed");
  }
  return std::string(number);
}

GraphqlToken take_token(std::string_view& text) {
  using Kind = GraphqlToken::Kind;
  const auto starts_with_any = [&](std::string_view letters) {
    return letters.find(text.front()) != std::string_view::npos;
  };
  if (text.starts_with(kBlockQuote)) return {Kind::Text, take_block_text(text)};
  if (text.starts_with('"')) return {Kind::Text, take_quoted_text(text)};
  if (text.starts_with("...")) return {Kind::Punctuator, std::string(take_front(text, 3))};
  if (starts_with_any("!$():=@[]{}")) return {Kind::Punctuator, std::string(take_front(text, 1))};
  if (starts_with_any("-0123456789")) return {Kind::Number, take_number(text)};
  if (!starts_with_any(kGraphqlNameLetters)) throw GraphqlError("it has a stray character");
  return {Kind::Name, std::string(take_front(text, text.find_first_not_of(kGraphqlNameLetters)))};
}

}  // namespace

std::vector<GraphqlToken> graphql_tokens(std::string_view document) {
  const auto is_control = [](unsigned char byte) {
    return byte < ' ' && byte != '\t' && byte != '\r' && byte != '\n';
  };
  if (std::ranges::any_of(document, is_control)) throw GraphqlError("it has a control character");
  std::vector<GraphqlToken> tokens;
  for (skip_ignored(document); !document.empty(); skip_ignored(document)) {
    if (tokens.size() == kMaxGraphqlTokens) throw GraphqlError("it has over 50,000 tokens");
    tokens.push_back(take_token(document));
  }
  tokens.emplace_back();
  return tokens;
}

}  // namespace corral::protocol
