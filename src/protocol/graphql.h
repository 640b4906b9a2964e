#pragma once

// GraphQL requests: what they select and with which arguments. It knows no schema.

#include <cstddef>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/value_tree.h"

namespace corral::protocol {

inline constexpr std::size_t kMaxGraphqlTokens = 50'000;
// Of text and values, once the variables have been put in.
inline constexpr std::size_t kMaxGraphqlArgumentBytes = 8 << 20;

class GraphqlError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct GraphqlSelection {
  enum class Kind { Field, InlineFragment, Spread };

  Kind kind = Kind::Field;
  std::string name;     // a field's own, never its alias, or that of the spread fragment
  ValueTree arguments;  // an object, with each variable's value in its place
  std::vector<GraphqlSelection> children;
};

struct GraphqlRequest {
  bool is_mutation = false;
  std::vector<GraphqlSelection> selections;
  std::map<std::string, std::vector<GraphqlSelection>> fragments;
};

// Reads the JSON body of a request that has one query or mutation. Directives are passed over, so
// it holds all that might be selected. Throws GraphqlError.
GraphqlRequest read_graphql_request(std::string_view body);

}  // namespace corral::protocol
