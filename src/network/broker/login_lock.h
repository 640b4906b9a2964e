#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "base/fd.h"
#include "host/agent_facts.h"

namespace corral::network {

// The right to refresh a login, held against other runs and against the host's own agent.
class LoginLock {
 public:
  // Throws after 40 seconds.
  explicit LoginLock(const host::LoginStore& store);
  LoginLock(const LoginLock&) = delete;
  LoginLock& operator=(const LoginLock&) = delete;
  ~LoginLock();

 private:
  bool try_to_take(const host::LoginStore& store);
  void release_folders();
  void keep_fresh();

  Fd folder_;
  std::vector<std::string> held_;
  std::mutex mutex_;
  std::condition_variable ending_;
  bool ended_ = false;
  std::thread toucher_;
};

}  // namespace corral::network
