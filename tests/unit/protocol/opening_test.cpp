#include "protocol/opening.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "base/bytes.h"
#include "protocol/certificate_files.h"
#include "protocol/dns.h"
#include "protocol/encoding.h"
#include "protocol/gateway_messages.h"

namespace corral::protocol {
namespace {

using namespace std::string_literals;

std::string name_extension(std::string_view name) {
  const std::string entry = ByteWriter().number(0U, 1).sized(name, 2).bytes();
  return ByteWriter().number(0U, 2).sized(ByteWriter().sized(entry, 2).bytes(), 2).bytes();
}

std::string hello_with(std::string_view extensions, std::size_t record_size = 16384) {
  ByteWriter body;
  body.raw(std::string(34, 'r')).sized("", 1).sized("ab", 2).sized("c", 1).sized(extensions, 2);
  const std::string message = ByteWriter().number(1U, 1).sized(body.bytes(), 3).bytes();
  ByteWriter records;
  for (std::size_t at = 0; at < message.size(); at += record_size) {
    records.raw("\x16\3\1").sized(message.substr(at, record_size), 2);
  }
  return records.bytes();
}

TEST(ClientHello, IsWholeOnlyWithItsLastByteHoweverItIsCut) {
  for (std::size_t record_size = 1; record_size < 70; ++record_size) {
    const std::string bytes = hello_with(name_extension("a.test"), record_size);
    for (std::size_t size = 0; size < bytes.size(); ++size) {
      ASSERT_EQ(read_client_hello(bytes.substr(0, size)).parsed, Parsed::Partly);
    }
    EXPECT_EQ(read_client_hello(bytes).server_name, "a.test");
  }
}

TEST(ClientHello, WithTwoNamesOrAnEmptyOneIsMalformed) {
  EXPECT_EQ(read_client_hello(hello_with("")).parsed, Parsed::Whole);
  for (const std::string& extensions :
       {name_extension("a") + name_extension("b"), name_extension(""), "\0\5\0\7x"s}) {
    EXPECT_EQ(read_client_hello(hello_with(extensions)).parsed, Parsed::Malformed);
  }
}

TEST(Recognise, TakesWhatALenientServerWouldForHttp) {
  for (const char* text : {"GET / HTTP/1.1\r\n", "\r\nget  /\thttp/1.0\n", "M-SEARCH * HTTP/1.1\n",
                           "\fGET\v/\fHTTP/1.1\v\n", "GET /\rHTTP/1.1\r\n"}) {
    EXPECT_EQ(recognise(text), Protocol::Http) << text;
  }
  for (const char* text : {"SSH-2.0-OpenSSH\r\n", "GET key\r\n", "\x01", "PRI * HTTP/2.0\r\n"}) {
    EXPECT_EQ(recognise(text), Protocol::Other) << text;
  }
  for (const char* text : {"", "\x16", "GET / HTTP/1.1\r", "\r\n"}) {
    EXPECT_EQ(recognise(text), Protocol::Undecided) << text;
  }
}

TEST(Socks, ReadsEachKindOfAddress) {
  EXPECT_EQ(read_socks_request("\5\1\0\3\1A\0\x50"s).target.text(), "a:80");
  EXPECT_EQ(read_socks_request("\5\1\0\1\1\2\3\4\0\x50"s).target.text(), "1.2.3.4:80");
  EXPECT_EQ(read_socks_request("\5\1\0\4"s + std::string(15, 0) + "\1\0\x50"s).target.text(),
            "[::1]:80");
  EXPECT_EQ(read_socks_request("\5\1\0\3\1A\0"s).parsed, Parsed::Partly);
  EXPECT_EQ(read_socks_request("\5\3\0\3\1A\0\x50"s).parsed, Parsed::Malformed);  // UDP
}

TEST(Socks, EachRefusalHasItsOwnCode) {
  EXPECT_EQ(read_socks_request("\5\3\0\3\1A\0\x50"s).refusal, SocksReply::UnknownCommand);
  EXPECT_EQ(read_socks_request("\5\1\0\2"s).refusal, SocksReply::UnknownAddressType);
  EXPECT_EQ(read_socks_request("\5\1\0\3\1*\0\x50"s).refusal, SocksReply::Failed);
}

std::string query_for(const std::string& labels, char type = 1) {
  return "\x12\x34\1\0\0\1\0\0\0\0\0\0"s + labels + "\0\0"s + type + "\0\1"s;
}

TEST(Dns, AnswersWithTheQuestionAsItWasAsked) {
  const DnsQuery query = DnsQuery::parse(query_for("\1A\4TeSt")).value();
  EXPECT_EQ(query.name, "a.test");
  EXPECT_EQ(query.answer(0x01020304),
            "\x12\x34\x85\x80\0\1\0\1\0\0\0\0\1A\4TeSt\0\0\1\0\1"
            "\xc0\x0c\0\1\0\1\0\0\0\x1e\0\4\1\2\3\4"s);
  EXPECT_EQ(query.answer(0)[3], '\x83');
  const std::string for_ipv6 = query_for("\1a", 28);
  EXPECT_EQ(DnsQuery::parse(for_ipv6).value().answer(1).size(), for_ipv6.size());
}

TEST(Dns, OddLabelsAreNoName) {
  EXPECT_EQ(DnsQuery::parse(query_for("\6a.test")).value().name, "");
  EXPECT_EQ(DnsQuery::parse(query_for("\3a\0b\4test"s)).value().name, "");
}

TEST(Dns, AQueryThatCannotBeServedIsToldSo) {
  EXPECT_EQ(DnsQuery::parse(query_for("\xc0\x0c")).value().answer(0),
            "\x12\x34\x85\x81\0\0\0\0\0\0\0\0"s);
  std::string update = query_for("\1a");
  update[2] = 5 << 3;
  EXPECT_EQ(DnsQuery::parse(update).value().name, "");
  EXPECT_EQ(DnsQuery::parse(update).value().answer(0).substr(2, 2), "\xac\x84");
  EXPECT_FALSE(DnsQuery::parse(DnsQuery::parse(update).value().answer(0)));
}

TEST(Dns, AQuestionForAnyRecordGetsTheAddress) {
  EXPECT_TRUE(DnsQuery::parse(query_for("\1a", '\xff')).value().answer(7).ends_with('\7'));
}

TEST(Dns, EdnsIsAnsweredInKindAndOnlyInVersionZero) {
  std::string query = query_for("\1a") + "\0\0\x29\x10\0\0\0\x80\0\0\0"s;
  query[11] = 1;
  const std::string answer = DnsQuery::parse(query).value().answer(7);
  EXPECT_EQ(answer.substr(3, 9), "\x80\0\1\0\1\0\0\0\1"s);
  EXPECT_TRUE(answer.ends_with("\7\0\0\x29\2\0\0\0\x80\0\0\0"s));
  query[query.size() - 5] = 1;
  const std::string refusal = DnsQuery::parse(query).value().answer(0);
  EXPECT_EQ(refusal.substr(3, 9), "\x80\0\1\0\0\0\0\0\1"s);
  EXPECT_TRUE(refusal.ends_with("\x29\2\0\1\0\x80\0\0\0"s));
}

TEST(Dns, EdnsMayComeAfterAnotherRecordButOnlyOnce) {
  const std::string edns = "\0\0\x29\x10\0\0\0\0\0\0\0"s;
  const auto with_two = [](const std::string& records) {
    std::string query = query_for("\1a") + records;
    query[11] = 2;
    return DnsQuery::parse(query).value();
  };
  const DnsQuery late = with_two("\1b\xc0\x0c\0\x10\0\1\0\0\0\0\0\2\1x"s + edns);
  EXPECT_TRUE(late.echoed_edns_flags && late.name == "a");
  EXPECT_EQ(with_two(edns + edns).fault, DnsQuery::Fault::Malformed);
  EXPECT_EQ(with_two("\1b" + edns).fault, DnsQuery::Fault::Malformed);
}

TEST(HostName, HasOneSpellingAndIsNeverANumber) {
  EXPECT_EQ(canonical_host("Example.COM."), "example.com");
  EXPECT_EQ(canonical_host("::FFFF:1.2.3.4"), "1.2.3.4");
  for (const char* text : {"", ".", "a..b", "a.b..", "127.1", "0x7f000001", "a b", "-a", "*.a"}) {
    EXPECT_FALSE(canonical_host(text)) << text;
  }
  EXPECT_EQ(HostPort::parse("a:"), HostPort{"a"});
  for (const char* text : {"a::", "a:0", "a:65536", "a:1x", "[::1", "[::1]x", "[a]", "u@a"}) {
    EXPECT_FALSE(HostPort::parse(text)) << text;
  }
}

TEST(Encodings, ReadWhatTheyWrite) {
  EXPECT_EQ(to_base64("ab"), "YWI=");
  EXPECT_TRUE(rc::check([](const std::string& bytes) {
    RC_ASSERT(from_base64(to_base64(bytes)).value() == bytes);
    const std::vector<std::string> certificates = {bytes + "x", "y"};
    RC_ASSERT(read_pem_certificates(write_pem_certificates(certificates)) == certificates);
  }));
}

TEST(Messages, OnlyAWholeOneIsRead) {
  const std::string bytes = wire::encode_request(wire::Dial{7, "a.test", 443});
  EXPECT_EQ(std::get<wire::Dial>(wire::decode_request(bytes).value()).host, "a.test");
  EXPECT_FALSE(wire::decode_request(bytes + "x"));
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_FALSE(wire::decode_request(bytes.substr(0, size)));
  }
}

}  // namespace
}  // namespace corral::protocol
