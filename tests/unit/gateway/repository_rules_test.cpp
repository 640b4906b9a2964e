#include <fmt/format.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "network/gateway/repository/git_requests.h"
#include "network/gateway/repository/graphql_rules.h"
#include "network/gateway/repository/rest_routes.h"

namespace corral::network {
namespace {

protocol::wire::RepositoryScope shop_scope() {
  return {.path = "acme/shop",
          .branches = {"fix", "*"},
          .grants = {"pull_requests: read", "pull_requests: write", "issues: read"}};
}

// "unreadable", "refused", or the ids that the server must confirm.
std::string verdict_on(std::string_view query, std::string_view variables = "null") {
  try {
    const protocol::GraphqlRequest request = protocol::read_graphql_request(fmt::format(
        R"({{"query": {}, "variables": {}}})", protocol::json_string(query), variables));
    std::string ids;
    for (const NamedNode& node : check_graphql(shop_scope(), request).nodes) ids += node.id;
    return ids;
  } catch (const protocol::GraphqlError&) {
    return "unreadable";
  } catch (const Refusal&) {
    return "refused";
  }
}

TEST(GraphqlRules, VariablesAndDefaultsAreFollowed) {
  const char* query =
      R"(query($n: String = "shop") { repository(owner: "acme", name: $n) { id } })";
  EXPECT_EQ(verdict_on(query), "");
  EXPECT_EQ(verdict_on(query, R"({"n": "vault"})"), "refused");
  EXPECT_EQ(verdict_on(query, R"({"n": null})"), "unreadable");
  EXPECT_EQ(verdict_on(query, R"({"n": "shop", "n": "vault"})"), "unreadable");
  EXPECT_EQ(verdict_on(query, R"("{\"n\": \"vault\"}")"), "unreadable");
  EXPECT_EQ(
      verdict_on(
          R"(mutation($p: ID) { addComment(input: {subjectId: $p, projectIds: ["B"]}) { a } })",
          R"({"p": "A"})"),
      "AB");
}

// As gh 2.60 asks for --reviewer and --assignee.
TEST(GraphqlRules, ReviewersCanBeLookedUpAndNoMore) {
  EXPECT_EQ(verdict_on(R"({u000: user(login:"octo"){id,login}
                           organization(login:"Acme"){t000: team(slug:"core"){id,slug}}})"),
            "");
  EXPECT_EQ(verdict_on(R"({organization(login:"acme"){teams(first:100){nodes{id,slug}}}})"), "");
  for (const char* query :
       {R"({user(login:"octo"){email}})", R"({user(login:"acme"){repository(name:"vault"){id}}})",
        R"({organization(login:"other"){team(slug:"core"){id}}})",
        R"({organization(login:"acme"){repository(name:"vault"){id}}})",
        R"({organization(login:"acme"){team(slug:"a"){members{nodes{id}}}}})",
        R"({viewer{organization{teams{nodes{id}}}}})"}) {
    EXPECT_EQ(verdict_on(query), "refused") << query;
  }
}

TEST(GraphqlRules, AStringIsJudgedByTheValueThatTheServerGets) {
  const auto value_of = [](const std::string& literal) {
    return verdict_on("mutation { addComment(input: {subjectId: " + literal + "}) { a } }");
  };
  const std::string quotes = R"(""")";
  EXPECT_EQ(value_of(quotes + " \n\t\n   A\r\n\r  B\n " + quotes), " A\n\nB");
  EXPECT_EQ(value_of(quotes + " A\n  B" + quotes), " A\nB");
  EXPECT_EQ(value_of("\"A\tB\""), "A\tB");
  EXPECT_EQ(value_of("\"A\\\tB\""), "unreadable");
}

TEST(GraphqlRules, WhatServersCouldReadOtherwiseIsRefused) {
  for (const char* query :
       {"{viewer{login}} {viewer{email}}", "subscription{a}", "{viewer{login #\remail\n}}",
        R"({node(id: "A", id: "B"){id}})", R"({node(id: """A\""" """){id}})", "{node(id: $x){id}}",
        "{...a} fragment a on Q{viewer{id}} fragment a on Q{b}", "{node(id: 1a){id}}", "{}", ""}) {
    EXPECT_EQ(verdict_on(query), "unreadable") << query;
  }
}

TEST(GraphqlRules, ASearchMustBeTiedToTheRepository) {
  const auto search = [](std::string_view text) {
    return verdict_on(fmt::format("{{search(type: ISSUE, query: {}) {{issueCount}}}}",
                                  protocol::json_string(text)));
  };
  EXPECT_EQ(search(R"(( label:"a b" ) repo:acme/shop is:open)"), "");
  for (const char* text :
       {"is:open", "-repo:acme/shop", "repo:acme/shop2", "\"a repo:acme/shop b\"",
        "repo:acme/shop org:acme", "NOT repo:acme/shop", "repo:acme/shop (a)OR(b)",
        "-( repo:acme/shop )", "repo:acme/shop repo:acme/vault"}) {
    EXPECT_EQ(search(text), "refused") << text;
  }
}

TEST(GraphqlRules, LargeRequestsEndQuickly) {
  std::string doubling = "{...f0}";
  for (int level = 0; level < 3000; ++level) {
    doubling += fmt::format("fragment f{0} on Q{{...f{1} ...f{1}}}", level, level + 1);
  }
  EXPECT_EQ(verdict_on(doubling + "fragment f3000 on Q{...f0 viewer{email}}"), "refused");
  EXPECT_EQ(verdict_on("{a(b:" + std::string(40'000, '[')), "unreadable");
  EXPECT_EQ(verdict_on("{a}", std::string(40'000, '[')), "unreadable");
}

RC_GTEST_PROP(GraphqlRules, NoWrappingHidesAField, (const std::vector<std::uint8_t>& steps)) {
  const auto wrapped = [&](std::string selection) {
    std::string fragments;
    for (std::size_t at = 0; at < std::min<std::size_t>(steps.size(), 20); ++at) {
      const int kind = steps[at] % 5;
      if (kind == 0) fragments += fmt::format("fragment f{} on T {{ {} }}", at, selection);
      selection = kind == 0   ? fmt::format("...f{}", at)
                  : kind == 1 ? fmt::format("... on T @skip(if: true) {{ {} }}", selection)
                  : kind == 2 ? fmt::format("id, {} # }}\n", selection)
                  : kind == 3 ? fmt::format("x: commits(a: \"}}\") {{ {} }}", selection)
                              : fmt::format("... {{ {} }}", selection);
    }
    return fmt::format(R"({} {{ repository(owner: "acme", name: "shop") {{ {} }} }})", fragments,
                       selection);
  };
  RC_ASSERT(verdict_on(wrapped("owner { login }")).empty());
  RC_ASSERT(verdict_on(wrapped("commit: owner { login: email }")) == "refused");
  RC_ASSERT(verdict_on(wrapped(R"(owner { repository(name: "vault") { id } })")) == "refused");
}

RC_GTEST_PROP(GraphqlRules, NoRunOfTokensIsAMutationThatPassesUnchecked, ()) {
  const auto token =
      rc::gen::element<std::string>("{", "}", "(", ")", ":", "a", "...", "on", "$", "\"", "\"\"\"",
                                    "#", "\n", "@", "[", "addComment", "1");
  std::string query = "mutation {";
  for (const std::string& each : *rc::gen::container<std::vector<std::string>>(token))
    query += each + " ";
  RC_ASSERT(!verdict_on(query).empty());
}

RC_GTEST_PROP(RepositoryRoutes, NoAcceptedPathClimbs, ()) {
  const auto part =
      rc::gen::element<std::string>("/", "/", "a", "..", ".", "%2e", "%2f", "%252e", "\\", ";");
  std::string tail;
  for (const std::string& each :
       *rc::gen::resize(8, rc::gen::container<std::vector<std::string>>(part)))
    tail += each;
  const bool is_rest = find_rest_route("GET", "/contents/" + tail) != nullptr;
  const bool is_git =
      find_git_route(shop_scope(), "GET", {.path = "/acme/shop/info/lfs/objects/" + tail})
          .has_value();
  for (const std::string& reading : protocol::readings_of("/" + tail)) {
    RC_ASSERT((reading + "/").find("/../") == std::string::npos || (!is_rest && !is_git));
  }
  RC_ASSERT(!is_git || tail.find_first_not_of("a/") == std::string::npos);
}

TEST(BranchRule, AGlobCoversNoOtherNameForTheDefaultBranch) {
  EXPECT_EQ(why_not_writable(shop_scope(), "a/b", "trunk"), "");
  EXPECT_EQ(why_not_writable(shop_scope(), "fix", "fix"), "");
  for (const char* branch :
       {"trunk", "Trunk", "HEAD", "refs/heads/trunk", "heads/trunk", "", "*"}) {
    EXPECT_NE(why_not_writable(shop_scope(), branch, "trunk"), "") << branch;
  }
  EXPECT_NE(why_not_writable(shop_scope(), "main", ""), "");
}

}  // namespace
}  // namespace corral::network
