#include "gateway/packed_session.h"

#include <gtest/gtest.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include <list>
#include <vector>

#include "base/fd.h"
#include "gateway/openssl.h"

namespace corral {
namespace {

bool is_in_memory(const SSL* session) {
  const Pipe pipe = make_pipe();
  return write(pipe.writer.get(), session, 1) == 1;
}

TEST(PackedSession, TheLongestUnusedGiveUpTheirPagesAndComeBackWhole) {
  PackedSession::take_over_allocation();
  const Owned<SSL_CTX, SSL_CTX_free> context(SSL_CTX_new(TLS_client_method()));
  std::list<PackedSession> sessions;
  std::vector<SSL*> places;
  for (int number = 0; sessions.size() < PackedSession::kMaxUnpacked + 2; ++number) {
    places.push_back(sessions.emplace_back(context.get()).get());
    SSL_set_verify_depth(places.back(), number);
    SSL_set_num_tickets(places.back(), number);
  }
  EXPECT_FALSE(is_in_memory(places[0]));
  EXPECT_FALSE(is_in_memory(places[1]));
  EXPECT_TRUE(is_in_memory(places[2]));

  std::size_t number = 0;
  for (PackedSession& session : sessions) {
    ASSERT_EQ(session.get(), places[number]);
    EXPECT_EQ(SSL_get_verify_depth(session.get()), static_cast<int>(number));
    EXPECT_EQ(SSL_get_num_tickets(session.get()), number++);
  }
}

}  // namespace
}  // namespace corral
