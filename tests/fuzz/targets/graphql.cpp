// What the gateway reads of an API: GraphQL, JSON, REST routes and package indexes.

#include "protocol/graphql.h"

#include <algorithm>

#include "base/text.h"
#include "network/gateway/connection.h"
#include "network/gateway/repository/graphql_rules.h"
#include "network/gateway/repository/rest_routes.h"
#include "protocol/graphql_lexer.h"
#include "protocol/package_index.h"
#include "protocol/request_target.h"
#include "target.h"

namespace corral::fuzz {
namespace {

std::string as_json(const protocol::ValueTree& value) {
  using Kind = protocol::ValueTree::Kind;
  expect(value.kind != Kind::Variable, "every variable has been put in");
  if (value.is_null()) return "null";
  if (value.kind == Kind::Text) return protocol::json_string(value.text);
  if (value.kind == Kind::Word) return value.text;
  const bool is_object = value.kind == Kind::Object;
  expect(!is_object || !value.repeats_a_key(), "no key is repeated");
  std::vector<std::string> members;
  members.reserve(value.children.size());
  for (const protocol::ValueTree& child : value.children) {
    members.push_back((is_object ? protocol::json_string(child.key) + ":" : "") + as_json(child));
  }
  return (is_object ? "{" : "[") + join(members, ",") + (is_object ? "}" : "]");
}

std::string outline_of(const std::vector<protocol::GraphqlSelection>& selections) {
  std::string text;
  for (const protocol::GraphqlSelection& each : selections) {
    text += each.name + as_json(each.arguments) + "{" + outline_of(each.children) + "}";
  }
  return text;
}

std::optional<protocol::GraphqlRequest> request_in(std::string_view body) {
  try {
    return protocol::read_graphql_request(body);
  } catch (const protocol::GraphqlError&) {
    return std::nullopt;
  }
}

void check_scope(const protocol::GraphqlRequest& request) {
  const protocol::wire::RepositoryScope reader{.path = "a/b",
                                               .grants = {"issues: read", "pull_requests: read"}};
  try {
    expect(network::check_graphql(reader, request).nodes.size() <= network::kMaxNamedNodes,
           "ids are bounded");
  } catch (const network::Refusal&) {
    return;
  }
  for (const protocol::GraphqlSelection& field : request.selections) {
    if (request.is_mutation || field.name != "repository") continue;
    expect(field.kind == protocol::GraphqlSelection::Kind::Spread ||
               (field.arguments["owner"].text == "a" && field.arguments["name"].text == "b"),
           "no other repository is let through");
  }
}

bool check_graphql_body(std::string_view body) {
  const std::optional<protocol::GraphqlRequest> request = request_in(body);
  if (request) check_scope(*request);
  return request && !outline_of(request->selections).empty();
}

// The variables on a line, and then the document.
bool check_graphql_document(std::string_view document) {
  const std::string variables(take_line(document));
  const auto body_for = [&](std::string_view text) {
    return R"({"variables":)" + variables + R"(,"query":)" + protocol::json_string(text) + "}";
  };
  const std::optional<protocol::GraphqlRequest> request = request_in(body_for(document));
  if (!request) return false;
  check_scope(*request);
  const protocol::ValueTree body = protocol::read_json(body_for(document)).value();
  std::string spaced;
  for (const protocol::GraphqlToken& token : protocol::graphql_tokens(body["query"].text)) {
    spaced += token.kind == protocol::GraphqlToken::Kind::Text ? protocol::json_string(token.text)
                                                               : token.text;
    spaced += " ,#\n";
  }
  const std::optional<protocol::GraphqlRequest> again = request_in(body_for(spaced));
  expect(again && outline_of(again->selections) == outline_of(request->selections),
         "space and comments do not matter");
  return true;
}

bool check_value_tree(std::string_view text) {
  const std::optional<protocol::ValueTree> value = protocol::read_json(text);
  if (!value) return false;
  const std::optional<protocol::ValueTree> again = protocol::read_json(as_json(*value));
  expect(again && as_json(*again) == as_json(*value), "a value survives being written");
  return true;
}

// The method on a line, and then the path.
bool check_rest_route(std::string_view path) {
  const std::string_view method = take_line(path);
  const network::RestRoute* route = network::find_rest_route(method, path);
  if (route == nullptr) return false;
  expect(contains(route->methods, method), "the route has the method");
  for (const std::string& reading : protocol::readings_of(path)) {
    expect(!contains(reading + "/", "/../"), "no route climbs out of the repository");
  }
  return true;
}

constexpr protocol::UnixSeconds kCutoff = 1'700'000'000;

template <typename Age>
bool check_index(std::string_view json, Age age) {
  const std::optional<protocol::AgedIndex> index = age(json, kCutoff);
  if (!index) return false;
  const std::optional<protocol::AgedIndex> again = age(index->text, kCutoff);
  expect(again && again->hidden == 0 && again->kept == index->kept, "nothing too new is left");
  return true;
}

bool check_npm_index(std::string_view json) {
  return check_index(json, protocol::age_npm_index);
}

bool check_python_index(std::string_view json) {
  if (const auto page =
          protocol::age_python_index(json, kCutoff, protocol::PythonIndexForm::Html)) {
    const std::size_t tags = std::ranges::count(page->text, '<');
    expect(tags == 5 + 3 * page->kept, "a name cannot add a tag to the page");
  }
  return check_index(json, [](std::string_view text, protocol::UnixSeconds cutoff) {
    return protocol::age_python_index(text, cutoff, protocol::PythonIndexForm::Json);
  });
}

bool check_time(std::string_view text) {
  const bool is_iso = protocol::parse_iso_time(text).has_value();
  const bool is_http = protocol::parse_http_time(text).has_value();
  expect(!is_iso || !is_http, "a time has one form");
  return is_iso || is_http;
}

Target graphql_target() {
  return {
      {{'b', check_graphql_body, {R"({"query":"{viewer{login}}","operationName":null})"}},
       {'d',
        check_graphql_document,
        {R"({"o":"a"})"
         "\n"
         R"(query Q($o:String!,$n:[ID]="b"){r:repository(owner:$o,name:$n){...F}})"
         R"( fragment F on R @x(a:1.5e3){issue(number:1){... on I{author{login}}}})",
         "null\n"
         R"(mutation{addComment(input:{subjectId:"I_1",body:"""a"b""",ids:[1,null]}){id}})",
         "{}\n"
         R"({search(type:ISSUE,query:"repo:a/b x"){nodes{id}} node(id:"\u0041"){id}} # c)"}},
       {'j', check_value_tree, {R"({"a":[1,-2.5e3,true,null,"\ud83d\ude00"],"b":{}})"}},
       {'r', check_rest_route, {"PUT\n/pulls/1/merge", "GET\n/contents/a%20b"}},
       {'n',
        check_npm_index,
        {R"({"dist-tags":{"latest":"2.0.0"},"versions":{"1.0.0":{},"2.0.0":{}},"time":)"
         R"({"1.0.0":"2020-01-01T00:00:00.0Z","2.0.0":"2030-01-01T00:00:00Z"}})"}},
       {'p',
        check_python_index,
        {R"({"versions":["1","2"],"files":[{"filename":"a-1.tar.gz","url":"<","yanked":true,)"
         R"("hashes":{"sha256":"0"},"upload-time":"2020-01-01T00:00:00Z"},{"filename":"a-2.zip"}]})"}},
       {'t', check_time, {"2024-05-01T10:00:00.123+00:00", "Wed, 01 May 2024 10:00:00 GMT"}}},
      {"query", "mutation", "fragment ", " on ", "...", R"(""")", "repository(",
       "nodes(ids:", "viewer", "__schema", "input:", "event:", "mergePullRequest", "null",
       "\\u0000", "%2f", "/..", R"("requires-python":)", R"("variables":)"}};
}

const bool kHasGraphql = add_target("graphql", graphql_target);

}  // namespace
}  // namespace corral::fuzz
