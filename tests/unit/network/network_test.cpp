#include <gtest/gtest.h>

#include "network/company_proxy.h"
#include "network/dialer/fake_addresses.h"
#include "network/dialer/network_acl.h"
#include "network/dialer/special_addresses.h"

namespace corral::network {
namespace {

IpAddress ip(const char* text) {
  return IpAddress::parse(text).value();
}

TEST(SpecialUse, KnowsEveryFormOfAnAddressThatIsNotPublic) {
  for (const char* text : {"0.0.0.0",
                           "10.255.255.255",
                           "100.127.0.1",
                           "127.9.9.9",
                           "169.254.1.1",
                           "172.31.0.1",
                           "192.168.0.1",
                           "198.19.0.1",
                           "224.0.0.1",
                           "255.255.255.255",
                           "::",
                           "::1",
                           "::8.8.8.8",
                           "::ffff:10.0.0.1",
                           "::ffff:0:10.0.0.1",
                           "64:ff9b::127.0.0.1",
                           "64:ff9b:1::1",
                           "100::1",
                           "2001::1",
                           "2002:a00:1::",
                           "2a00::5efe:10.0.0.1",
                           "fd00::1",
                           "fe80::1",
                           "ff02::1"}) {
    EXPECT_NE(special_use(ip(text)), "") << text;
  }
  for (const char* text : {"9.255.255.255", "100.128.0.1", "172.32.0.1", "223.255.255.255",
                           "::ffff:11.0.0.1", "64:ff9b::11.0.0.1", "2001:200::1", "2a00::1"}) {
    EXPECT_EQ(special_use(ip(text)), "") << text;
  }
}

TEST(SpecialUse, ARuleForAReservedRangeNamesItOnPurpose) {
  for (const char* text : {"64:ff9b:1::/48", "100::/64", "5f00::/16"}) {
    EXPECT_TRUE(names_private_addresses(Subnet::parse(text).value())) << text;
  }
  EXPECT_FALSE(names_private_addresses(Subnet::parse("::/0").value()));
}

TEST(FakeAddresses, AForgottenNamesAddressLeadsNowhere) {
  FakeAddresses table;
  const IpAddress first = IpAddress::v4(table.address_for("first"));
  EXPECT_EQ(*table.name_at(first), "first");
  EXPECT_EQ(table.address_for("first"), first.v4_number());
  const Subnet range = Subnet::parse("198.18.0.0/15").value();
  for (std::size_t count = 0; count < 140'000; ++count) {
    const std::string name = std::to_string(count);
    const IpAddress address = IpAddress::v4(table.address_for(name));
    ASSERT_TRUE(range.contains(address) && address.v4_number() > kProxyAddress);
    ASSERT_EQ(*table.name_at(address), name);
    if (count == FakeAddresses::kMaxNames) {
      EXPECT_EQ(table.name_at(first), nullptr);
    }
  }
}

TEST(NetworkAcl, OnlyPrivateRulesSpeakForAPrivateAddress) {
  policy::NetworkRule reading = policy::parse_network_rule("a.test", {});
  reading.allow_private = true;
  reading.methods = {"GET"};
  const NetworkAcl rules({.allow = {reading, policy::parse_network_rule("*", {})}});
  EXPECT_EQ(rules.request_rules({"a.test", 443}, false).size(), 0U);
  EXPECT_EQ(rules.request_rules({"a.test", 443}, true).size(), 1U);
}

TEST(NetworkAcl, TakesNoRuleThatCouldNeverApply) {
  NetworkAcl rules({.deny = {policy::parse_denied_rule("*.a.test", {}),
                             policy::parse_denied_rule("b.test:22", {})}});
  EXPECT_THROW(rules.add(policy::parse_network_rule("x.a.test", {})), Error);
  EXPECT_THROW(rules.add(policy::parse_network_rule("b.test:22", {})), Error);
  rules.add(policy::parse_network_rule("b.test:*", {}));
  EXPECT_TRUE(rules.judge({"b.test", 23}).allowed());
  EXPECT_FALSE(rules.judge({"b.test", 22}).allowed());
  EXPECT_THROW(
      NetworkAcl({.closed = policy::Origin{}}).add(policy::parse_network_rule("b.test", {})),
      Error);
}

TEST(CompanyProxies, NoProxyTakesNamesPortsAndRanges) {
  const CompanyProxies proxies({{"HTTPS_PROXY", "proxy.test:3128/"},
                                {"no_proxy", "a.test, *.b.test c.test:8443,10.0.0.0/8"}});
  for (const char* text : {"a.test:443", "x.a.test:443", "x.b.test:443", "c.test:8443",
                           "10.1.1.1:443", "localhost:443", "other.test:80"}) {
    EXPECT_EQ(proxies.for_target(protocol::HostPort::parse(text).value()), nullptr) << text;
  }
  for (const char* text : {"xa.test:443", "c.test:443", "11.1.1.1:443"}) {
    EXPECT_NE(proxies.for_target(protocol::HostPort::parse(text).value()), nullptr) << text;
  }
}

}  // namespace
}  // namespace corral::network
