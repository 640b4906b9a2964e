#include "protocol/graphql.h"

#include <algorithm>

#include "protocol/graphql_lexer.h"

namespace corral::protocol {
namespace {

using GraphqlSelections = std::vector<GraphqlSelection>;

class GraphqlParser {
 public:
  GraphqlParser(std::string_view document, const ValueTree& variables)
      : tokens_(graphql_tokens(document)), given_(variables) {}

  GraphqlRequest parse() {
    GraphqlRequest request;
    while (peek().kind != Lexeme::End) {
      if (accept("fragment", Lexeme::Name)) {
        read_fragment(request);
      } else {
        read_operation(request);
      }
    }
    if (request.selections.empty()) throw GraphqlError("it has no operation");
    put_variables(request.selections);
    for (auto& [name, selections] : request.fragments) put_variables(selections);
    return request;
  }

 private:
  using Lexeme = GraphqlToken::Kind;
  using Kind = ValueTree::Kind;

  [[nodiscard]] const GraphqlToken& peek() const { return tokens_.at(next_); }

  [[nodiscard]] bool sees(std::string_view text, Lexeme kind = Lexeme::Punctuator) const {
    return peek().kind == kind && peek().text == text;
  }

  bool accept(std::string_view text, Lexeme kind = Lexeme::Punctuator) {
    if (!sees(text, kind)) return false;
    ++next_;
    return true;
  }

  void expect(std::string_view text, Lexeme kind = Lexeme::Punctuator) {
    if (!accept(text, kind)) throw GraphqlError("it lacks a \"" + std::string(text) + "\"");
  }

  std::string read_name() {
    if (peek().kind != Lexeme::Name) throw GraphqlError("it lacks a name");
    return tokens_[next_++].text;
  }

  static void check_depth(std::size_t depth) {
    if (depth > kMaxTreeDepth) throw GraphqlError("it is nested over 64 deep");
  }

  void read_fragment(GraphqlRequest& request) {
    const std::string name = read_name();
    expect("on", Lexeme::Name);
    read_name();
    skip_directives();
    if (!request.fragments.emplace(name, read_selections(1)).second) {
      throw GraphqlError("it defines a fragment twice");
    }
  }

  void read_operation(GraphqlRequest& request) {
    if (!request.selections.empty()) throw GraphqlError("it has more than one operation");
    if (!sees("{")) {
      request.is_mutation = accept("mutation", Lexeme::Name);
      if (!request.is_mutation) expect("query", Lexeme::Name);
      if (peek().kind == Lexeme::Name) read_name();
      if (accept("(")) read_variable_definitions();
      skip_directives();
    }
    request.selections = read_selections(1);
  }

  void read_variable_definitions() {
    while (!accept(")")) {
      expect("$");
      const std::string name = read_name();
      expect(":");
      while (accept("[")) continue;
      read_name();
      while (accept("]") || accept("!")) continue;
      ValueTree fallback = accept("=") ? read_value(1) : ValueTree{};
      skip_directives();
      if (!variables_.emplace(name, std::move(fallback)).second) {
        throw GraphqlError("it defines a variable twice");
      }
    }
    for (const ValueTree& value : given_.children) {
      const auto defined = variables_.find(value.key);
      if (defined == variables_.end()) continue;
      if (value.is_null() && !defined->second.is_null()) {
        throw GraphqlError("a variable is null and has a default");
      }
      defined->second = value;
    }
  }

  void skip_directives() {
    while (accept("@")) {
      read_name();
      if (accept("(")) read_members(")", 1);
    }
  }

  GraphqlSelections read_selections(std::size_t depth) {
    check_depth(depth);
    expect("{");
    GraphqlSelections selections;
    while (selections.empty() || !accept("}")) {
      selections.push_back(accept("...") ? read_spread(depth) : read_field(depth));
    }
    return selections;
  }

  GraphqlSelection read_spread(std::size_t depth) {
    if (accept("on", Lexeme::Name)) {
      read_name();
    } else if (peek().kind == Lexeme::Name) {
      GraphqlSelection spread{GraphqlSelection::Kind::Spread, read_name()};
      skip_directives();
      return spread;
    }
    skip_directives();
    return {.kind = GraphqlSelection::Kind::InlineFragment, .children = read_selections(depth + 1)};
  }

  GraphqlSelection read_field(std::size_t depth) {
    GraphqlSelection field{.name = read_name()};
    if (accept(":")) field.name = read_name();
    if (accept("(")) field.arguments = read_members(")", 1);
    skip_directives();
    if (sees("{")) field.children = read_selections(depth + 1);
    return field;
  }

  ValueTree read_members(std::string_view closer, std::size_t depth) {
    ValueTree object{Kind::Object};
    while (!accept(closer)) {
      std::string key = read_name();
      expect(":");
      object.children.emplace_back(read_value(depth)).key = std::move(key);
    }
    if (object.repeats_a_key()) throw GraphqlError("it repeats an argument or a key");
    return object;
  }

  ValueTree read_value(std::size_t depth) {
    check_depth(depth);
    if (accept("$")) return {Kind::Variable, read_name()};
    if (accept("{")) return read_members("}", depth + 1);
    if (accept("null", Lexeme::Name)) return {};
    if (accept("[")) {
      ValueTree list{Kind::List};
      while (!accept("]")) list.children.push_back(read_value(depth + 1));
      return list;
    }
    const GraphqlToken& token = peek();
    if (token.kind == Lexeme::Punctuator || token.kind == Lexeme::End) {
      throw GraphqlError("it lacks a value");
    }
    ++next_;
    return {token.kind == Lexeme::Text ? Kind::Text : Kind::Word, token.text};
  }

  void put_variables(GraphqlSelections& selections) {
    for (GraphqlSelection& selection : selections) {
      put_variables(selection.arguments);
      put_variables(selection.children);
    }
  }

  void put_variables(ValueTree& value) {
    for (ValueTree& child : value.children) put_variables(child);
    if (value.kind != Kind::Variable) return;
    const auto defined = variables_.find(value.text);
    if (defined == variables_.end())
      throw GraphqlError("it uses a variable that it has not defined");
    charge(defined->second);
    value = {defined->second.kind, defined->second.text, value.key, defined->second.children};
  }

  void charge(const ValueTree& value) {
    if (value.kind == Kind::Variable) throw GraphqlError("a variable's default is a variable");
    argument_bytes_ += sizeof value + value.text.size() + value.key.size();
    if (argument_bytes_ > kMaxGraphqlArgumentBytes)
      throw GraphqlError("its arguments are over 8 MB");
    for (const ValueTree& child : value.children) charge(child);
  }

  std::vector<GraphqlToken> tokens_;
  std::size_t next_ = 0;
  const ValueTree& given_;
  std::map<std::string, ValueTree> variables_;
  std::size_t argument_bytes_ = 0;
};

}  // namespace

GraphqlRequest read_graphql_request(std::string_view body) {
  const ValueTree request = read_json(body).value_or(ValueTree{});
  const auto is_known = [](const ValueTree& member) {
    return member.key == "query" || member.key == "variables" || member.key == "operationName";
  };
  const ValueTree& variables = request["variables"];
  if (request["query"].kind != ValueTree::Kind::Text ||
      !std::ranges::all_of(request.children, is_known) ||
      (!variables.is_null() && variables.kind != ValueTree::Kind::Object)) {
    throw GraphqlError("its body is not a JSON object of a query and its variables");
  }
  return GraphqlParser(request["query"].text, variables).parse();
}

}  // namespace corral::protocol
