#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace corral::protocol {

struct GraphqlToken {
  enum class Kind { Punctuator, Name, Number, Text, End };

  Kind kind = Kind::End;
  std::string text;
};

// The last is an End. What servers read in different ways is refused. Throws GraphqlError.
std::vector<GraphqlToken> graphql_tokens(std::string_view document);

}  // namespace corral::protocol
