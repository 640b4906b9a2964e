// The dispatcher against a real listener, without the flag of Linux 5.19 that keeps signals from
// restarting a call.

#include "sandbox/linux/launcher/dispatch/dispatcher.h"

#include <gtest/gtest.h>
#include <linux/filter.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <future>
#include <thread>

namespace corral::sandbox {
namespace {

constexpr int kHelpedCall = SYS_getpriority;

Fd listen_to_this_thread() {
  std::array<sock_filter, 4> code{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kHelpedCall, 0, 1),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{code.size(), code.data()};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  return Fd(static_cast<int>(
      syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program)));
}

// What another thread gets from making the same call twice.
std::array<long, 2> results_with(const std::function<Reply(const Call&)>& handler) {
  EventLoop loop;
  std::promise<Fd> listener;
  std::array<long, 2> results{};
  const std::jthread caller([&] {
    listener.set_value(listen_to_this_thread());
    for (long& result : results) result = syscall(kHelpedCall, 0L, 0L, 0L);
    loop.post([&] { loop.stop(); });
  });
  const Dispatcher dispatcher(listener.get_future().get(), loop, {{kHelpedCall, handler}});
  loop.run();
  return results;
}

TEST(Dispatcher, ACallThatASignalRestartsIsNotCarriedOutTwice) {
  struct sigaction restart {};
  restart.sa_handler = [](int) {};
  restart.sa_flags = SA_RESTART;
  sigaction(SIGUSR1, &restart, nullptr);
  long times = 0;
  const auto results = results_with([&](const Call& call) {
    if (++times == 1) {
      syscall(SYS_tgkill, getpid(), call.thread(), SIGUSR1);
      while (call.is_waiting()) usleep(1000);
    }
    return Reply::done(times);
  });
  EXPECT_EQ(results, (std::array<long, 2>{1, 2}));
}

TEST(Dispatcher, AHandlerThatWouldBlockIsInterrupted) {
  const auto results = results_with([](const Call&) {
    constexpr int kLongWait = 20'000;
    return Reply::done(poll(nullptr, 0, kLongWait) < 0 ? errno : 0);
  });
  EXPECT_EQ(results, (std::array<long, 2>{EINTR, EINTR}));
}

}  // namespace
}  // namespace corral::sandbox
