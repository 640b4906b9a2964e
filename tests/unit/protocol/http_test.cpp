#include "protocol/http.h"

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "protocol/request_target.h"
#include "protocol/scrubber.h"

namespace corral {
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

TEST(WebSocketFrames, EndWhereTheirLengthsSay) {
  const std::string frame = std::string("\x82\x7e\x01\x00", 4) + std::string(256, '\x7f');
  WebSocketFrames frames;
  for (std::size_t at = 0; at < frame.size(); ++at) {
    EXPECT_EQ(frames.ends_frame(frame.substr(at, 1)), at == frame.size() - 1);
  }
  EXPECT_TRUE(frames.ends_frame(frame + frame));
}

}  // namespace
}  // namespace corral
