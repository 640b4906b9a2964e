#include <gtest/gtest.h>

#include "protocol/bridge_checks.h"

namespace corral::protocol {
namespace {

const std::string kSomeId(40, 'a');
const std::string kSomePeople = "author A <a@a> 0 +0000\ncommitter A <a@a> 0 +0000\n";

TEST(BridgeChecks, CommitsAndTagsAreSignable) {
  const std::string tree = "tree " + kSomeId + "\n";
  EXPECT_EQ(describe_signable(tree + kSomePeople + "\nFirst\n\nMore\n"), "commit: First");
  EXPECT_EQ(describe_signable(tree + "parent " + kSomeId + "\nparent " + kSomeId + "\n" +
                              kSomePeople + "mergetag object x\n type commit\n\n"),
            "commit: ");
  EXPECT_EQ(
      describe_signable("object " + kSomeId + "\ntype commit\ntag v1\ntagger A <a@a> 0 +0000\n\n"),
      "tag v1");
}

TEST(BridgeChecks, OtherTextIsNotSignable) {
  const std::vector<std::string> texts{
      "",
      "\n\n",
      "certificate version 0.1\npusher A <a@a> 0 +0000\n\n",
      "tree x\n" + kSomePeople + "\n",
      "tree " + kSomeId + "\n\n" + kSomePeople,
      "Origin: Debian\ntree " + kSomeId + "\n" + kSomePeople + "\n",
      "tree " + kSomeId + "\n" + kSomePeople + "\n" + '\0'};
  for (const std::string& text : texts) {
    EXPECT_FALSE(describe_signable(text)) << text;
  }
}

TEST(BridgeChecks, ALinksHostIsUnambiguous) {
  EXPECT_EQ(read_web_link("https://Example.com:8443/a?b#c").value().host, "example.com:8443");
  for (const std::string& link : std::vector<std::string>{
           "file:///etc/passwd", "--help", "https://", "https:///example.com", "https://a@b/",
           "https://a\\.b/", "https://%61.test/", "https://a/ b", "https://a/\n",
           "https://\xc3\xa9/", "http://localhost:99999/",
           "https://a/" + std::string(kMaxLinkBytes, 'a')}) {
    EXPECT_FALSE(read_web_link(link)) << link;
  }
}

TEST(BridgeChecks, OnlyALoopbackCallbackNamesAPort) {
  const auto port = [](std::string_view link) { return read_web_link(link).value().loopback_port; };
  EXPECT_EQ(port("http://localhost:5173/"), 5173);
  EXPECT_EQ(port("https://a/?b=c&redirect_uri=http%3A%2F%2F127.0.0.1%3A8080%2Fdone"), 8080);
  EXPECT_EQ(port("https://a/?redirect_uri=https://b:8080/"), 0);
}

}  // namespace
}  // namespace corral::protocol
