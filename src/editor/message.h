#pragma once

// JSON messages, as all three of the editors' protocols send them.

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"

namespace corral::editor {

inline constexpr std::size_t kMaxMessageBytes = 32 << 20;
inline constexpr std::size_t kMaxMessageValues = 1'000'000;
inline constexpr std::size_t kMaxMembers = 4096;  // of one object, which takes quadratic time

// JSON-RPC's codes.
inline constexpr int kInvalidRequest = -32600;
inline constexpr int kNoSuchMethod = -32601;
inline constexpr int kInvalidParams = -32602;
inline constexpr int kInternalError = -32603;
inline constexpr int kNoSuchResource = -32002;

using Words = std::initializer_list<std::string_view>;

// Nothing past the limits. Half of a surrogate pair, which JavaScript leaves where it cuts a text,
// becomes U+FFFD. Of two members with one name the last counts.
std::optional<Json> parse_message(std::string text);

// Empty unless the member is a text.
std::string text_at(const Json& object, std::string_view key);

bool is_among(std::string_view word, Words words);

// A new object, with those of these members that are not null.
Json only(const Json& object, Words keys);

// A request, or a notification if `id` is null.
Json rpc_call(const Json& id, std::string_view method, const Json& params);
Json rpc_result(const Json& id, const Json& result);
Json rpc_error(const Json& id, int code, std::string_view reason);

// {"type": "text", "text": TEXT}
Json text_block(std::string_view text);

}  // namespace corral::editor
