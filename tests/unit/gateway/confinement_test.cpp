#include <fcntl.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <functional>

#include "base/address.h"
#include "base/fd.h"
#include "network/gateway/platform.h"

namespace corral::network {
namespace {

constexpr int kDidNotWork = 7;  // a sanitizer exits with 1

// Tries it in a child, whose exit status is 0 only if it worked.
bool works(const std::function<bool()>& action, bool confined) {
  const pid_t child = fork();
  if (child == 0) {
    if (confined) confine_process();
    // Before _exit, ASan would make a call that the filter forbids.
    syscall(SYS_exit_group, action() ? 0 : kDidNotWork);
  }
  int status = 0;
  EXPECT_EQ(waitpid(child, &status, 0), child);
  EXPECT_TRUE(status == 0 || WEXITSTATUS(status) == kDidNotWork) << status;
  return status == 0;
}

void expect_forbidden(const char* what, const std::function<bool()>& action) {
  EXPECT_TRUE(works(action, false)) << what;
  EXPECT_FALSE(works(action, true)) << what;
}

TEST(ConfinedGateway, CanOpenAndStartNothing) {
  expect_forbidden("open", [] { return open("/dev/null", O_RDONLY) >= 0; });
  expect_forbidden("socket", [] { return socket(AF_INET, SOCK_STREAM, 0) >= 0; });
  expect_forbidden("fork", [] { return fork() >= 0; });
  expect_forbidden("exec", [] { return execl("/bin/true", "true", nullptr) == 0; });
  expect_forbidden("signal", [] { return kill(getpid(), 0) == 0; });
  expect_forbidden("be dumpable", [] { return prctl(PR_SET_DUMPABLE, 1) == 0; });
  expect_forbidden("new code", [] {
    return mmap(nullptr, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
  });
}

TEST(ConfinedGateway, CanUseASocketButNotAimItElsewhere) {
  const Fd listener(socket(AF_INET, SOCK_STREAM, 0));
  SocketAddress address = Endpoint{IpAddress::v4(INADDR_LOOPBACK)}.for_family(AF_INET);
  ASSERT_EQ(bind(listener.get(), address.get(), address.length), 0);
  ASSERT_EQ(listen(listener.get(), 4), 0);
  ASSERT_EQ(getsockname(listener.get(), address.get(), &address.length), 0);

  const Fd first(socket(AF_INET, SOCK_STREAM, 0));
  const auto connects = [&] { return connect(first.get(), address.get(), address.length) == 0; };
  EXPECT_FALSE(works(connects, true));
  EXPECT_TRUE(works(connects, false));
  EXPECT_TRUE(works([&] { return send(first.get(), "x", 1, 0) == 1; }, true));

  const Fd second(socket(AF_INET, SOCK_STREAM, 0));
  const auto passes_filter = [&] {
    return sendto(second.get(), "x", 1, MSG_FASTOPEN, address.get(), address.length) == 1 ||
           errno != EPERM;
  };
  expect_forbidden("fast open", passes_filter);
}

}  // namespace
}  // namespace corral::network
