#include "protocol/https_exchange.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace corral::protocol {
namespace {

TEST(HttpsAnswer, AFloodOfInterimAnswersEndsAtTheLimitAndNotAtTheEndOfTheStack) {
  const auto interim = [] { return std::string("HTTP/1.1 100 \r\n\r\n"); };
  EXPECT_THROW(read_https_answer(HttpReader::Kind::Response, interim), Error);
}

}  // namespace
}  // namespace corral::protocol
