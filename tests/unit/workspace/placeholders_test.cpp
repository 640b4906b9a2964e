#include "workspace/scan/placeholders.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <string>
#include <utility>
#include <vector>

#include "base/rewrite.h"

namespace corral::workspace {
namespace {

// With "X" for the placeholder.
std::string masked_as(std::string_view name, const std::string& text) {
  std::string masked = with_placeholders(text, find_credentials(text, role_of(name)));
  replace_all(masked, kMaskPlaceholder, "X");
  return masked;
}

TEST(Placeholders, EachWayToWriteACredentialInAnEnvFile) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"DB_PASSWORD=hunter2\nPORT=3000\n", "DB_PASSWORD=X\nPORT=3000\n"},
      {"\xef\xbb\xbfSECRET=a b\r\nexport apiKey = 'c d' # mine\r\n",
       "\xef\xbb\xbfSECRET=X\r\nexport apiKey = 'X' # mine\r\n"},
      {"PGPASSWORD=a#b # note\nPIN=1234", "PGPASSWORD=X # note\nPIN=X"},
      {"KEY=\"one\ntwo \\\" three\"\nA=b\n", "KEY=\"X\"\nA=b\n"},
      {"TOKEN=\"\"\"\none\n\"\"\"\nA=b\n", "TOKEN=\"\"\"X\"\"\"\nA=b\n"},
      {"PASS='a'\\''b'\nPW=\"open\nA=b\n", "PASS=X\nPW=X\nA=b\n"},
      {"PASS=$ecret\nHASH_SALT=$2b$10$abc\n", "PASS=X\nHASH_SALT=X\n"},
      {"# OLD_TOKEN=abc\n# password: def\n", "# OLD_TOKEN=X\n# password: X\n"},
      {"DB=postgres://app:p@s/s@db:5432/a?x=1\n", "DB=postgres://app:X@db:5432/a?x=1\n"},
      {"R=redis://:pw@r\nM=app:pw@tcp(db)/a\n", "R=redis://:X@r\nM=app:X@tcp(db)/a\n"},
      {"C=Server=db;Password=pw;Timeout=3\n", "C=Server=db;Password=X;Timeout=3\n"},
      {"U=https://h.test/a?token=abc&b=1\n", "U=https://h.test/a?token=X&b=1\n"},
      {"HOOK=https://h.test/s/aB3dE5gH7jK9\n", "HOOK=https://h.test/s/X\n"},
      {"ACME=9f8e7d6c5b4a39281706f5e4\n", "ACME=X\n"},
      {"ACME=1b4e28ba-2fa1-11d2-883f-b9a761bde3fb\n", "ACME=X\n"},
      {"J={\"user\":\"a\",\"password\":\"b\"}\n", "J={\"user\":\"a\",\"password\":\"X\"}\n"},
      {"A=b\npasted value\n", "A=b\nX\n"},
  };
  for (const auto& [text, masked] : cases) EXPECT_EQ(masked_as(".env", text), masked);
}

TEST(Placeholders, HarmlessValuesStay) {
  const std::string text =
      "PORT=3000\nNODE_ENV=production\nAUTH_ENABLED=true\nTOKEN=\nKEY=${OTHER}\nTOKEN_TTL=3600\n"
      "NEXTAUTH_URL=http://localhost:3000/a@b\nMODEL=claude-3-5-sonnet-20241022\nSORT_KEY=name\n"
      "MAX_TOKENS=4096\nAUTHOR=Ann Lee\nMAIL=ann@example.com\nDB=postgres://db:5432/shop\n"
      "KEY_PATH=./certs/dev.pem\nAWS_REGION=eu-west-1\nDB2=pg://a:${PW}@db/a\n# Set the port\n";
  EXPECT_EQ(masked_as(".env", text), text);
}

TEST(Placeholders, ListsTablesAndNumbersKeepTheirSyntax) {
  EXPECT_EQ(masked_as("secrets.json", R"({"tokens":["abc"],"host":"db","on":true,"port":5432})"),
            R"({"tokens":["X"],"host":"X","on":true,"port":"X"})");
  EXPECT_EQ(masked_as("env.json", "{\n \"password\": 123456,\n \"host\": \"db\"\n}"),
            "{\n \"password\": \"X\",\n \"host\": \"db\"\n}");
  EXPECT_EQ(
      masked_as("a.tfvars", "passwords = {\n  prod = \"a!\"\n  user = \"me\"\n}\nb = \"c\"\n"),
      "passwords = {\n  prod = \"X\"\n  user = \"me\"\n}\nb = \"c\"\n");
  EXPECT_EQ(masked_as("a.tfvars", "api_keys = [\"a\", \"b\"]\n"), "api_keys = [\"X\", \"X\"]\n");
}

TEST(Placeholders, APasswordThatOnlyLooksLikeAListIsMaskedWhole) {
  for (const std::string password : {"[9xK!mQ", "{1abc}rest", "['a']b", "[a", "[12]"}) {
    EXPECT_EQ(masked_as(".pypirc", "password = " + password + "\nport = 80\n"),
              "password = X\nport = 80\n");
  }
  EXPECT_EQ(masked_as("env.yml", "\"password\": 12 ab\n"), "\"password\": X\n");
}

TEST(Placeholders, AValueOnOtherLinesOrInAComment) {
  EXPECT_EQ(masked_as("a.tfvars", "password = <<EOT\na b\nEOT\nb = 2\n"),
            "password = <<EOT\nX\nEOT\nb = 2\n");
  EXPECT_EQ(masked_as(".envrc", "export PASSWORD=\\\nabc\nA=b\n"), "export PASSWORD=X\nA=b\n");
  EXPECT_EQ(masked_as(".env", "PASSWORD=new # was Summer2024!\n"), "PASSWORD=X # was X\n");
}

TEST(Placeholders, OtherSettings) {
  EXPECT_EQ(
      masked_as(".npmrc", "registry=https://r.test/\n//r.test:8/:_authToken=abc\n_auth=YQ==\n"),
      "registry=https://r.test/\n//r.test:8/:_authToken=X\n_auth=X\n");
  EXPECT_EQ(masked_as(".pypirc", "[pypi]\nusername = me\npassword = abc\n"),
            "[pypi]\nusername = me\npassword = X\n");
  EXPECT_EQ(masked_as("secrets.yaml", "db:\n  main: abc\n  cert: |\n    one\n    two\nok: true\n"),
            "db:\n  main: X\n  cert: |\n    X\nok: true\n");
  EXPECT_EQ(masked_as("notes.txt", "password = abc\n"), "password = abc\n");
}

TEST(Placeholders, NoValueOfASecretNameIsLeftWhateverSurroundsIt) {
  const auto noise =
      rc::gen::container<std::string>(rc::gen::elementOf(std::string("a=:#\"' \n@/\\")));
  EXPECT_TRUE(rc::check([&] {
    const std::string text =
        *noise + "\nDB_PASSWORD=" + *rc::gen::element<std::string>("", "'", "\"") + "zzz" + *noise;
    RC_ASSERT(masked_as(".env", text).find("zzz") == std::string::npos);
  }));
}

}  // namespace
}  // namespace corral::workspace
