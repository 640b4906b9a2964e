#include <fmt/format.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "protocol/package_index.h"
#include "protocol/package_paths.h"

namespace corral::protocol {
namespace {

constexpr UnixSeconds kNewYear2024 = 1704067200;

TEST(PackagePaths, NameTheArchivesOfEachRegistry) {
  const std::vector<std::array<std::string_view, 3>> cases = {
      {"registry.npmjs.org", "/left-pad/-/left-pad-1.3.0-rc.1.tgz", "npm:left-pad@1.3.0-rc.1"},
      {"registry.yarnpkg.com", "/@a%2fb/-/b-2.0.0.tgz", "npm:@a/b@2.0.0"},
      {"files.pythonhosted.org", "/packages/ab/six-1.16.0-py3-none-any.whl", "pypi:six@1.16.0"},
      {"files.pythonhosted.org", "/packages/ab/my-tool-2.1.tar.gz", "pypi:my-tool@2.1"},
      {"static.crates.io", "/crates/serde/1.0.1/download", "crates:serde@1.0.1"},
      {"static.crates.io", "/crates/a-b/a-b-1.0.1.crate", "crates:a-b@1.0.1"},
      {"proxy.golang.org", "/golang.org/x/net/@v/v0.1.0.zip", "go:golang.org/x/net@v0.1.0"},
      {"repo1.maven.org", "/maven2/org/acme/shop/1.2/shop-1.2.jar", "maven:org.acme:shop@1.2"},
      {"deb.debian.org", "/debian/pool/main/s/sl/sl_5.02-1%2bb1_amd64.deb", "apt:sl@5.02-1+b1"},
      {"registry.npmjs.org", "/left-pad", ""},
      {"registry.npmjs.org", "/left-pad/-/other-1.0.0.tgz", ""},
      {"registry.npmjs.org", "/a/../b/-/b-1.0.0.tgz", ""},
      {"notdebian.org", "/sl_5_amd64.deb", ""}};
  for (const auto& [host, path, package] : cases) {
    EXPECT_EQ(package_fetched(host, path).value_or(""), package) << path;
  }
}

TEST(PackageIndex, ReadsBothFormsOfTime) {
  EXPECT_EQ(parse_iso_time("2024-01-01T00:00:05.123456Z"), kNewYear2024 + 5);
  EXPECT_EQ(parse_http_time("Mon, 01 Jan 2024 00:01:00 GMT"), kNewYear2024 + 60);
  EXPECT_EQ(parse_iso_time("2024-01-01T00:00:05-11:00"), std::nullopt);
  EXPECT_EQ(parse_iso_time(""), std::nullopt);
}

TEST(PackageIndex, LatestFallsBackToTheHighestReleaseBelowIt) {
  const AgedIndex index = age_npm_index(R"({
      "dist-tags": {"latest": "2.0.0", "next": "4.0.0"},
      "versions": {"1.9.0": {}, "1.10.0": {}, "1.11.0-rc.1": {}, "2.0.0": {}, "3.0.0": {}, "4.0.0": {}},
      "time": {"1.9.0": "2023-06-01T00:00:00Z", "1.10.0": "2023-01-01T00:00:00Z",
               "1.11.0-rc.1": "2023-01-01T00:00:00Z", "2.0.0": "2024-06-01T00:00:00Z",
               "3.0.0": "2023-01-01T00:00:00Z"}})",
                                        kNewYear2024)
                              .value();
  EXPECT_EQ(index.hidden, 2U);
  EXPECT_NE(index.text.find(R"("dist-tags":{"latest":"1.10.0"})"), std::string::npos);
  EXPECT_EQ(index.text.find("2.0.0"), std::string::npos);
  EXPECT_EQ(index.text.find("4.0.0"), std::string::npos) << "it has no date";
}

TEST(PackageIndex, OddShapesAreNoList) {
  const std::string deep = std::string(100'000, '[') + std::string(100'000, ']');
  for (const std::string& text : {std::string("[]"), std::string(R"({"versions": 3, "files": 3})"),
                                  fmt::format(R"({{"versions": {{"1": {}}}}})", deep)}) {
    EXPECT_FALSE(age_npm_index(text, 0));
    EXPECT_FALSE(age_python_index(text, 0, PythonIndexForm::Json));
  }
  EXPECT_EQ(age_npm_index(R"({"versions": {"1": 1}, "time": 3, "dist-tags": 4})", 0)->hidden, 1U);
}

TEST(PackageIndex, NamesStayTextInHtml) {
  const auto index = age_python_index(
      R"({"files": [{"filename": "<b>", "url": "\"><a href=x", "upload-time": "2020-01-01T00:00:00Z"}]})",
      kNewYear2024, PythonIndexForm::Html);
  EXPECT_NE(index.value().text.find(R"(<a href="&#34;&#62;&#60;a href=x">&#60;b&#62;</a>)"),
            std::string::npos);
}

TEST(PackageIndex, KeepsExactlyTheFilesThatAreOldEnough) {
  EXPECT_TRUE(rc::check([] {
    const auto years = *rc::gen::container<std::vector<int>>(rc::gen::inRange(2015, 2035));
    std::string files;
    for (std::size_t at = 0; at < years.size(); ++at) {
      files += fmt::format(R"({}{{"filename": "a-{}.zip", "upload-time": "{}-01-01T00:00:00Z"}})",
                           at == 0 ? "" : ",", at, years[at]);
    }
    const std::string text =
        age_python_index(R"({"files": [)" + files + "]}", kNewYear2024, PythonIndexForm::Json)
            ->text;
    for (std::size_t at = 0; at < years.size(); ++at) {
      const bool listed = text.find(fmt::format("a-{}.zip", at)) != std::string::npos;
      RC_ASSERT(listed == (years[at] <= 2024));
    }
  }));
}

}  // namespace
}  // namespace corral::protocol
