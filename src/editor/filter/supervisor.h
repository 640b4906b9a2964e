#pragma once

#include <chrono>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "base/channel.h"
#include "editor/link.h"

namespace corral::editor {

// A filter's end of editor/link.h. A confined process can look at no file, so it asks.
class Supervisor {
 public:
  static constexpr std::size_t kMaxRequestsInSecond = 200;

  explicit Supervisor(Channel link) : link_(std::move(link)) {}

  [[nodiscard]] Access access_to(const std::string& path) const;
  // For a file:// URI.
  [[nodiscard]] Access access_to_uri(std::string_view uri) const;
  [[nodiscard]] Fd dial() const;  // empty if no editor answers

  // Counts a request for the editor, and logs it. False if they come too fast.
  bool admit(const std::string& method, const std::string& path = "");
  // Logs a refusal, and returns the reason.
  std::string refuse(const std::string& method, const std::string& path, std::string reason) const;

  void tell(const Report& message, std::span<const int> fds = {}) const;

 private:
  [[nodiscard]] Channel::Message ask(const Report& question) const;

  Channel link_;
  std::chrono::steady_clock::time_point second_;
  std::size_t requests_ = 0;
};

inline constexpr const char* kTooFast = "more than 200 requests in a second";
inline constexpr const char* kNotOffered = "the sandbox may not ask this of the editor";
inline constexpr const char* kNotShown = "not a file of the project that the sandbox can read";

}  // namespace corral::editor
