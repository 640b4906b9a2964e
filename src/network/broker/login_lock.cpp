#include "network/broker/login_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <ctime>

#include "base/error.h"
#include "base/path.h"
#include "base/threads.h"

namespace corral::network {
namespace {

constexpr std::chrono::seconds kLongestWait(40);
constexpr std::chrono::milliseconds kRetryPause(50);
// An agent's lock is a folder, which its holder touches every few seconds to show that it lives.
constexpr std::chrono::seconds kTouchInterval(2);
constexpr std::time_t kAbandonedAfterSeconds = 60;

void remove_if_abandoned(const std::string& lock) {
  struct stat status {};
  if (lstat(lock.c_str(), &status) == 0 &&
      std::time(nullptr) - status.st_mtime > kAbandonedAfterSeconds) {
    rmdir(lock.c_str());
  }
}

}  // namespace

LoginLock::LoginLock(const host::LoginStore& store)
    : folder_(open(std::string(parent_of(store.file)).c_str(), O_RDONLY | O_DIRECTORY)) {
  const auto deadline = std::chrono::steady_clock::now() + kLongestWait;
  while (!try_to_take(store)) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw Error("another program has been refreshing it for 40 seconds");
    }
    std::this_thread::sleep_for(kRetryPause);
  }
  toucher_ = new_thread([this] { keep_fresh(); });
}

LoginLock::~LoginLock() {
  {
    const std::lock_guard lock(mutex_);
    ended_ = true;
  }
  ending_.notify_one();
  toucher_.join();
  release_folders();
}

// It holds all the folders or none, so that it cannot deadlock with the agent.
bool LoginLock::try_to_take(const host::LoginStore& store) {
  if (flock(folder_.get(), LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) return false;
  for (const std::string& lock : store.locks) {
    if (mkdir(lock.c_str(), 0700) == 0) {
      held_.push_back(lock);
    } else if (errno == EEXIST) {
      remove_if_abandoned(lock);
      release_folders();
      return false;
    }
  }
  return true;
}

void LoginLock::release_folders() {
  for (const std::string& lock : std::exchange(held_, {})) rmdir(lock.c_str());
}

void LoginLock::keep_fresh() {
  std::unique_lock lock(mutex_);
  while (!ending_.wait_for(lock, kTouchInterval, [this] { return ended_; })) {
    for (const std::string& folder : held_)
      utimensat(AT_FDCWD, folder.c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
  }
}

}  // namespace corral::network
