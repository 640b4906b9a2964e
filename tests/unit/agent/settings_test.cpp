#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "agent/masking.h"
#include "agent/settings_text.h"
#include "record/json.h"

namespace corral {
namespace {

TEST(Masking, TakesOutCredentialsByNameAndShape) {
  for (const char* text : {
           R"({"env": {"GITHUB_TOKEN": "hunter2"}})",
           "{\"apiKey\":\n \"a \\\" hunter2\"}",
           R"({"headers": {"Authorization": "Bearer hunter2", "X-Api-Key": "hunter2"}})",
           R"({"args": ["--token", "hunter2", "--password=hunter2", "-e", "DB_PASS=hunter2"]})",
           R"({"url": "postgres://me:hunter2@db/app", "b": "https://a.test/?key=hunter2&c=d"})",
           R"({"command": "curl -H 'Authorization: Bearer hunter2' --api-key hunter2"})",
           R"({"command": "A_TOKEN=\"hunter2\" run"})",
           R"({"url": "https://hooks.test/s/hunter2abcdefghij0123456789"})",
           "env = { A_SECRET = 'hunter2' }\r\nexperimental_bearer_token = \"hunter2\"\r\n",
           "openai-api-key: hunter2\n# was ghp_hunter2abcdefghij0123456789\n",
       }) {
    const MaskedText masked = mask_credentials(text);
    EXPECT_EQ(masked.text.find("hunter2"), std::string::npos) << masked.text;
    EXPECT_EQ(Json::parse(masked.text).has_value(), Json::parse(text).has_value()) << masked.text;
  }
}

TEST(Masking, LeavesSettingsAlone) {
  for (const char* text : {
           R"({"model": "claude-sonnet-4-5-20250929", "key": "ctrl+k", "maxToken": 4096})",
           R"({"env": {"A_TOKEN": "${A_TOKEN}", "B_KEY": "$B", "apiKey": "{env:C}"}})",
           R"({"command": "/nix/store/0123456789abcdefghijklmnopqrstuv-tool/bin/tool --token"})",
           R"x({"deny": ["Read(./secret)", "Bash(gh auth token:*)"], "secret": {"a": 1}})x",
           "env_key = \"MY_KEY\"\nhash = \"sha256:0123456789abcdef0123456789abcdef\"\n",
       }) {
    EXPECT_EQ(mask_credentials(text).text, text);
  }
}

TEST(Masking, KeepsJsonValid) {
  EXPECT_TRUE(rc::check([] {
    const auto piece = rc::gen::element<std::string>("token", "--token", "Bearer", " ", ":", "=",
                                                     "\"", "'", "\\", "\n", "://", "@", ",", "/",
                                                     "x", "\x01", "abcdefghij0123456789abcdefghij");
    const auto text = [&] {
      std::string joined;
      for (const std::string& part :
           *rc::gen::resize(6, rc::gen::container<std::vector<std::string>>(piece)))
        joined += part;
      return joined;
    };
    for (int round = 0; round < 20; ++round) {
      const Json settings =
          Json::object({{text(), text()}, {"a", Json::array().push(text()).push(text())}});
      for (const std::string& form : {settings.compact(), settings.indented()}) {
        RC_LOG() << form << "\n";
        RC_ASSERT(Json::parse(mask_credentials(form).text).has_value());
      }
    }
  }));
}

TEST(SettingsText, JsonMayHaveCommentsAndTrailingCommas) {
  const SettingsEdits edits{.drop = {"a.b", "missing.c"}, .overlays = {R"({"a": {"d": 3}})"}};
  const auto text =
      edit_settings("x.json", "{/* \" */\"a\": {\"b\": 1, \"c\": \"//\",}, // x\n}", edits);
  EXPECT_EQ(Json::parse(text.value()).value().compact(), R"({"a":{"c":"//","d":3}})");
  EXPECT_FALSE(edit_settings("x.json", "[]", edits));
}

}  // namespace
}  // namespace corral
