#pragma once

#include <future>
#include <system_error>
#include <thread>
#include <utility>

#include "base/error.h"

namespace corral {

// The library's own exception does not say what failed.
template <typename Work>
std::thread new_thread(Work work) try {
  return std::thread(std::move(work));
} catch (const std::system_error& error) {
  throw SystemError("start a thread", error.code().value());
}

template <typename Work>
auto new_task(Work work) try {
  return std::async(std::launch::async, std::move(work));
} catch (const std::system_error& error) {
  throw SystemError("start a thread", error.code().value());
}

}  // namespace corral
