#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "agent/masking.h"
#include "agent/references.h"
#include "agent/settings_text.h"
#include "agent/text_masking.h"
#include "policy/agents.h"

namespace corral::agent {
namespace {

using Texts = std::vector<std::string>;

struct Sample {
  const char* agent;
  const char* file;
  const char* text;
};

std::string rewritten(std::string_view file, std::string_view text) {
  const SettingsFormat format = settings_format(file, text);
  return write_settings(format, parse_settings(format, text, {}));
}

std::string masked(const Sample& sample) {
  const SettingsFormat format = settings_format(sample.file, sample.text);
  protocol::ValueTree settings = parse_settings(format, sample.text, {});
  mask_settings(settings, policy::read_agent_profile({sample.agent}, {}).fields);
  return write_settings(format, settings);
}

TEST(Masking, TakesOutCredentials) {
  for (
      const Sample& sample : std::vector<Sample>{
          {"claude", "a.json", R"({"env": {"GITHUB_TOKEN": "hunter2", "OPENAI_KEY": "hunter2"}})"},
          {"claude", "a.json", R"({"env": {"PGPASSWORD": "a \" hunter2", "TOKEN_GH": "hunter2"}})"},
          {"claude", "a.json", R"({"env": {"A_SECRET": "/hunter2", "B_TOKEN": "${B:-hunter2}"}})"},
          {"claude", "a.json", R"({"env": {"A\u005fTOKEN": "hunter2"}} // was hunter2)"},
          {"claude", "a.json", R"({"env": {"H": "{\"Authorization\": \"Bearer hunter2\"}"}})"},
          {"claude", "a.json", R"({"mcpServers": {"a": {"headers": {"X-Auth": "hunter"}}}})"},
          {"claude", "a.json",
           R"({"mcpServers": {"a": {"args": ["--token", "hunter2", "--password=a&hunter2", "-e",
                "DB_PASS=hunter2", "-u", "me:hunter2", "--header", "X-Api-Key: hunter2"]}}})"},
          {"claude", "a.json",
           R"({"a": "postgres://me:hunter2@db/app", "b": "http://a/?key=hunter2"})"},
          {"claude", "a.json",
           R"({"statusLine": {"command": "A_TOKEN=\"hunter2\" curl -u me:hunter2 --api-key hunter2"}})"},
          {"claude", "a.json",
           R"x({"permissions": {"allow": ["Bash(curl -H 'Authorization: Bearer hunter2')"]}})x"},
          {"claude", "a.json", R"({"url": "https://hooks.test/s/hunter2abcdefghij0123456789"})"},
          {"codex", "a.toml", "[mcp_servers.a.env]\nAPI_TOKEN = \"\"\"\nhunter2\"\"\"\n"},
          {"codex", "a.toml", "mcp_servers.a = { env = { 'A_SECRET' = '''hunter2''' } }\r\n"},
          {"codex", "a.toml",
           "[mcp_servers.a]\nargs = [\n \"--token\", # mine\n \"hunter2\",\n]\n"},
          {"codex", "a.toml", "[model_providers.a]\nexperimental_bearer_token = \"hunter\"\n"},
          {"codex", "a.toml", "developer_instructions = 'Use API_KEY=hunter2abcdefghij0123456789'"},
          {"opencode", "a.jsonc", R"({"provider": {"a": {"options": {"apiKey": "hunter",},},},})"},
          {"aider", "a.yml", "openai-api-key: >\n  hunter2\napi-key:\n- gemini=hunter\n"},
          {"aider", "a.yml", "set-env: [A_TOKEN=hunter2]\n# was hunter2\n"},
          {"aider", ".env", "export A_TOKEN='one\nhunter2'\nB_PASSWORD=a hunter2\n"},
      }) {
    const std::string text = masked(sample);
    EXPECT_EQ(text.find("hunter"), std::string::npos) << text;
    EXPECT_EQ(rewritten(sample.file, text), text);
  }
}

TEST(Masking, LeavesSettingsAlone) {
  for (
      const Sample& sample : std::vector<Sample>{
          {"claude", "a.json",
           R"({"model": "claude-sonnet-4-5-20250929", "key": "ctrl+k", "maxToken": 4096})"},
          {"claude", "a.json",
           R"({"env": {"A_TOKEN": "${A_TOKEN}", "B_KEY": "$B", "apiKey": "{env:C}"}})"},
          {"claude", "a.json",
           R"({"env": {"SORT_KEY": "name", "ORDER_BY_KEY": "created_at", "CACHE_KEY": "build-v12",
                "MAX_THINKING_TOKENS": "31999", "TOKEN_FILE": "/srv/token", "AUTH_MODE": "oauth2",
                "ACCOUNT_ID": "0123456789abcdef0123456789abcdef",
                "A_BASE_URL": "https://gw.test/v1/0123456789abcdef0123456789abcdef/a"}})"},
          {"claude", "a.json",
           R"({"mcpServers": {"secret": {"command": "/nix/store/0123456789abcdefghijklmnopqrstuv-a/bin/a",
                "args": ["--auth", "oauth", "--auth=oauth", "--no-auth", "serve", "-u", "1000:1000",
                "git+https://a.test/b@0123456789abcdef0123456789abcdef01234567",
                "github:a/b#0123456789abcdef0123456789abcdef01234567",
                "a/b@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef",
                "--project-id", "0123456789abcdef0123456789abcdef", "--token"],
                "url": "https://a.test/accounts/0123456789abcdef0123456789abcdef/mcp"}}})"},
          {"claude", "a.json", R"x({"permissions": {"deny": ["Read(./secret)", "Bash(a --token b)"],
                "allow": ["Bash(gh auth token:*)"]}})x"},
          {"codex", "a.toml",
           "developer_instructions = 'password: always mask it'\n[model_providers.a]\n"
           "env_key = 'MY_KEY_2'\nenv_http_headers = {Authorization = 'MY_TOKEN'}\n"
           "base_url = 'https://gw.test/v1/0123456789abcdef0123456789abcdef/openai'\n"},
          {"opencode", "a.json", R"({"permission": {"bash": {"token": "deny"}}})"},
          {"aider", "a.yml", "commit-prompt: 'token: never name one'\nmap-tokens: 1024\ngit: no\n"},
      }) {
    EXPECT_EQ(masked(sample), rewritten(sample.file, sample.text));
  }
}

TEST(Masking, AScriptLosesItsLiteralsAndKeepsItsLogic) {
  const std::string logic =
      "TOKEN=$(cat f)\nSECRET_PATTERN='AKIA[0-9A-Z]{16}'\nAPI_KEY = load_key_2\n";
  std::string script = logic + "export SLACK_TOKEN='hunter2'\n" +
                       "curl https://hooks.test/services/T1/hunter2abcdefghij0123456789\n";
  MaskedNames names;
  mask_assignments(script, names);
  mask_prose(script, names);
  EXPECT_TRUE(script.starts_with(logic)) << script;
  EXPECT_EQ(names, (Texts{"SLACK_TOKEN", "VALUE"}));
}

TEST(Settings, AnyTextSurvivesEachFormatAndMasking) {
  EXPECT_TRUE(rc::check([] {
    const auto piece = rc::gen::element<std::string>(
        "token", "--token", "Bearer", " ", ":", "=", "\"", "'", "\\", "\n", "://", "@", ",", "/",
        "#", "é", "-u", "${", "x", "\x01", "abcdefghij0123456789abcdefghij");
    const auto text = [&] {
      std::string joined;
      for (const std::string& part : *rc::gen::resize(8, rc::gen::container<Texts>(piece))) {
        joined += part;
      }
      return joined;
    };
    protocol::ValueTree settings;
    const FieldPath path = {"k" + text(), "k" + text()};
    put_setting(settings, path, {protocol::ValueTree::Kind::Text, text()});
    if (*rc::gen::arbitrary<bool>()) mask_settings(settings, {});
    for (const auto format : {SettingsFormat::Json, SettingsFormat::Toml, SettingsFormat::Yaml}) {
      const std::string written = write_settings(format, settings);
      RC_LOG() << written;
      RC_ASSERT(setting_at(parse_settings(format, written, {}), path).text ==
                setting_at(settings, path).text);
    }
  }));
}

TEST(Settings, TomlIsEditedByItsMeaning) {
  protocol::ValueTree settings =
      parse_settings(SettingsFormat::Toml,
                     "\"mode\" = 'a'\n[projects.\"/x\"]\nb = 1\n  [servers.a]\n"
                     "c = 1.0\n[projects.'/p']\nb = 2\n",
                     {});
  edit_settings(SettingsFormat::Toml, settings,
                {.drop = {"projects.{others}"}, .overlays = {"mode = 'b'"}, .projects = {"/p"}});
  EXPECT_EQ(write_settings(SettingsFormat::Toml, settings),
            "mode = \"b\"\n\n[projects]\n\n[projects.\"/p\"]\nb = 2\n\n[servers]\n\n[servers.a]\n"
            "c = 1.0\n");
}

TEST(Settings, AFaultIsNamedByItsLineAndNotQuoted) {
  for (const auto& [file, text] : std::vector<std::pair<std::string, std::string>>{
           {"a.json", "{/* a\n */\"a\": hunter2}"},
           {"a.toml", "a = 1\nb = hunter2\n"},
           {"a.toml", "a = 1\n" + std::string(100'000, '.')},
           {"a.yml", "a: 1\nb: [hunter2}\n"},
           {".env", "A=1\nB='hunter2\n"}}) {
    try {
      parse_settings(settings_format(file, text), text, {.source = file});
      ADD_FAILURE() << text;
    } catch (const Error& fault) {
      const std::string_view message = fault.what();
      EXPECT_TRUE(message.starts_with(file + ":2: ")) << message;
      EXPECT_EQ(message.find("hunter2"), std::string_view::npos);
    }
  }
}

TEST(References, ImportsAreNotReadInCodeOrComments) {
  EXPECT_EQ(imports_in("@a.md\r\nSee @~/b\\ c.md#part, me@d.test `@e.md`\n```\n@f.md\n```\n"
                       "<!--\n@g.md -->\n- @../h.md."),
            (Texts{"a.md", "~/b c.md", "../h.md"}));
}

}  // namespace
}  // namespace corral::agent
