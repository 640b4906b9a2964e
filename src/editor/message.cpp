#include "editor/message.h"

#include <algorithm>
#include <vector>

#include "base/numbers.h"

namespace corral::editor {
namespace {

constexpr std::size_t kEscapeBytes = 6;  // \uXXXX
constexpr unsigned kFirstHalf = 0xd800;
constexpr unsigned kSecondHalf = 0xdc00;

bool is_half_at(std::string_view text, std::size_t at, unsigned half) {
  if (at + kEscapeBytes > text.size() || text.substr(at, 2) != "\\u") return false;
  return (number_at_start<unsigned>(text.substr(at + 2, 4), 16).value_or(0) & 0xfc00) == half;
}

// From just after a string's opening quote. Returns the place of its closing one.
std::size_t mend_string(std::string& text, std::size_t at) {
  for (; at < text.size() && text[at] != '"'; ++at) {
    if (text[at] != '\\') continue;
    const bool is_first = is_half_at(text, at, kFirstHalf);
    if (is_first && is_half_at(text, at + kEscapeBytes, kSecondHalf)) {
      at += kEscapeBytes;
    } else if (is_first || is_half_at(text, at, kSecondHalf)) {
      text.replace(at, kEscapeBytes, "\\ufffd");
    }
    ++at;
  }
  return at;
}

}  // namespace

std::optional<Json> parse_message(std::string text) {
  std::size_t values = 0;
  std::vector<std::size_t> members;  // of each object that is open
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"') at = mend_string(text, at + 1);
    if (letter == '{') members.push_back(0);
    if ((letter == ',' || letter == '{' || letter == '[') && ++values > kMaxMessageValues)
      return std::nullopt;
    if (members.empty()) continue;
    if (letter == ':' && ++members.back() > kMaxMembers) return std::nullopt;
    if (letter == '}') members.pop_back();
  }
  return Json::parse(text);
}

std::string text_at(const Json& object, std::string_view key) {
  return object[key].text().value_or("");
}

bool is_among(std::string_view word, Words words) {
  return std::ranges::count(words, word) > 0;
}

Json only(const Json& object, Words keys) {
  Json kept = Json::object();
  for (const std::string_view key : keys) {
    if (Json member = object[key]; !member.is_null()) kept.set(key, std::move(member));
  }
  return kept;
}

Json rpc_call(const Json& id, std::string_view method, const Json& params) {
  Json call = Json::object({{"jsonrpc", "2.0"}, {"method", method}});
  if (!id.is_null()) call.set("id", id);
  if (!params.is_null()) call.set("params", params);
  return call;
}

Json rpc_result(const Json& id, const Json& result) {
  return Json::object({{"jsonrpc", "2.0"}, {"id", id}, {"result", result}});
}

Json rpc_error(const Json& id, int code, std::string_view reason) {
  const Json error = Json::object({{"code", code}, {"message", "corral: " + std::string(reason)}});
  return Json::object({{"jsonrpc", "2.0"}, {"id", id}, {"error", error}});
}

Json text_block(std::string_view text) {
  return Json::object({{"type", "text"}, {"text", text}});
}

}  // namespace corral::editor
