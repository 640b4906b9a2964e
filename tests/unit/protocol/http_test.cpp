#include "protocol/http.h"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "base/bytes.h"
#include "protocol/frame_scrubber.h"
#include "protocol/request_target.h"
#include "protocol/scrubber.h"

namespace corral::protocol {
namespace {

constexpr std::string_view kChunkedHead = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";

// The content of a chunked request that arrives `step` bytes at a time, and how much was consumed.
std::pair<std::string, std::size_t> read_in_steps(std::string_view bytes, std::size_t step) {
  HttpReader reader(HttpReader::Kind::Request);
  std::string content;
  std::size_t used = 0;
  for (std::size_t end = step; end < bytes.size() + step; end += step) {
    if (used == 0) used = reader.read_head(bytes.substr(0, end));
    while (used > 0 && !reader.done()) {
      const HttpReader::Piece piece = reader.read_chunked(bytes.substr(used, end - used));
      if (piece.size == 0) break;
      used += piece.size;
      content += piece.content;
    }
  }
  return {content, used};
}

TEST(Http, ChunksReadTheSameHoweverTheyArrive) {
  EXPECT_TRUE(rc::check([](const std::vector<std::string>& chunks, bool has_trailer) {
    std::string message(kChunkedHead);
    std::string content;
    for (const std::string& chunk : chunks) {
      if (!chunk.empty()) message += fmt::format("0{:x};a=b\r\n{}\r\n", chunk.size(), chunk);
      content += chunk;
    }
    message += has_trailer ? "00\r\nDigest: 1\r\n\r\n" : "0\r\n\r\n";
    const std::size_t step = *rc::gen::inRange<std::size_t>(1, 200);
    RC_ASSERT(read_in_steps(message + "NEXT", step) == std::pair(content, message.size()));
  }));
}

TEST(Http, ADamagedMessageIsRefusedOrReadTheSameHoweverItArrives) {
  const std::string sound = std::string(kChunkedHead) + "2;x\r\nab\r\n1\r\nc\r\n0\r\nA: b\r\n\r\n";
  const auto outcome = [](const std::string& message, std::size_t step) {
    try {
      return std::optional(read_in_steps(message, step));
    } catch (const HttpError&) {
      return std::optional<std::pair<std::string, std::size_t>>();
    }
  };
  for (std::size_t at = kChunkedHead.size(); at < sound.size(); ++at) {
    for (const char byte : std::string_view("\r\n 0f;:\t\"")) {
      std::string message = sound;
      message[at] = byte;
      EXPECT_EQ(outcome(message, 1), outcome(message, message.size())) << message;
    }
  }
}

TEST(Http, AHeadKeepsItsBytesButForWhatIsChanged) {
  HttpReader reader(HttpReader::Kind::Request);
  const std::string text = "GET /a HTTP/1.1\r\nX-Key:\told \r\nb:  c\r\n\r\n";
  ASSERT_EQ(reader.read_head(text + "rest"), text.size());
  EXPECT_EQ(reader.head().text(), text);
  reader.head().fields[0].set_value("new");
  reader.head().set_target("/other");
  EXPECT_EQ(reader.head().text(), "GET /other HTTP/1.1\r\nX-Key: new\r\nb:  c\r\n\r\n");
}

TEST(Http, AResponseWithNoStatusOrTwoLengthsIsRefused) {
  for (const char* text : {"HTTP/1.1 000 A\r\n\r\n", "HTTP/1.1 099 A\r\n\r\n",
                           "HTTP/1.1 200 A\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n"}) {
    EXPECT_THROW(HttpReader(HttpReader::Kind::Response).read_head(text), HttpError) << text;
  }
}

TEST(Paths, AfterTwoSlashesTheFirstSegmentMayBeAHost) {
  for (const char* path : {"//v2/admin", "///v2/admin", "/\\v2\\admin"}) {
    EXPECT_EQ(readings_of(path).back(), "/admin") << path;
  }
  EXPECT_EQ(readings_of("//v2"), (std::vector<std::string>{"/v2", "/"}));
}

TEST(Paths, EveryReadingIsGiven) {
  using Readings = std::vector<std::string>;
  EXPECT_EQ(readings_of("/a/./%62//"), Readings{"/a/b"});
  EXPECT_EQ(readings_of("/a/%2e%2e/b"), (Readings{"/b", "/a/../b"}));
  EXPECT_EQ(readings_of("/a;x/b%5cc"), (Readings{"/a;x/b\\c", "/a/b/c"}));
  for (const char* path : {"/a//../b", "/a%2f../b", "/a/..;/b", "/%0a", "/%", "/%2500"}) {
    EXPECT_EQ(readings_of(path), Readings{}) << path;
  }
}

TEST(Scrubber, HidesASecretWhereverTheStreamIsCut) {
  const std::string secret = "sk-sk-secret";
  EXPECT_TRUE(rc::check([&] {
    const auto filler = rc::gen::container<std::string>(rc::gen::element('s', 'k', '-', 'x'));
    const std::string before = *filler;
    const std::string after = *filler;
    const std::string text = before + secret + after;
    Scrubber scrubber({secret});
    std::string passed;
    for (std::size_t at = 0, size = 0; at < text.size(); at += size) {
      size = *rc::gen::inRange<std::size_t>(1, 20);
      passed += scrubber.feed(text.substr(at, size));
    }
    passed += scrubber.flush();
    const std::size_t shown = Scrubber::kShortestHeld - 1;
    RC_ASSERT(passed.starts_with(before));
    RC_ASSERT(passed.substr(before.size() + shown) ==
              std::string(secret.size() - shown, '*') + after);
  }));
}

std::string frame_of(unsigned first_byte, std::string_view payload) {
  ByteWriter writer;
  writer.number(first_byte, 1);
  if (payload.size() >= 126) writer.number(126U, 1);
  return writer.sized(payload, payload.size() >= 126 ? 2 : 1).bytes();
}

// In two frames with a ping between them, and ending in what might begin the secret again.
std::string message_with(const std::string& word, std::size_t cut) {
  return frame_of(0x01, std::string(200, 'x') + word.substr(0, cut)) + frame_of(0x89, word) +
         frame_of(0x00, word.substr(cut) + "sk-sec") + frame_of(0x80, "");
}

TEST(FrameScrubber, HidesASecretWhereverItsMessageIsCutIntoFrames) {
  const std::string secret = "sk-secret-1";
  for (std::size_t cut = Scrubber::kShortestHeld; cut <= secret.size(); ++cut) {
    const std::string sent = message_with(secret, cut);
    const std::string hidden = message_with(std::string(secret.size(), '*'), cut);
    EXPECT_EQ(FrameScrubber(Scrubber({secret})).feed(sent), hidden);

    FrameScrubber scrubber(Scrubber({secret}));
    std::string passed;
    for (const char byte : sent) passed += scrubber.feed({&byte, 1});
    EXPECT_EQ(passed, std::string(hidden).replace(hidden.find('*'), 3, "sk-"));
  }
}

TEST(FrameScrubber, HoldsOnlySoManyFramesBack) {
  FrameScrubber scrubber(Scrubber({"sk-secret-1"}));
  std::string sent = frame_of(0x01, "sk-sec");
  std::string passed = scrubber.feed(sent);
  for (std::size_t count = 0; count < FrameScrubber::kMaxWaitingFrames; ++count) {
    EXPECT_EQ(passed.size(), 2U);
    sent += frame_of(0x89, "");
    passed += scrubber.feed(frame_of(0x89, ""));
  }
  EXPECT_EQ(passed, sent);
}

}  // namespace
}  // namespace corral::protocol
