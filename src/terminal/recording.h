#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <mutex>
#include <string>
#include <string_view>

#include "base/fd.h"
#include "terminal/output_filter.h"

namespace corral::terminal {

// The command's output as an asciicast, version 2. It holds only what corral would let through to a
// terminal, so it is safe to play. Any thread may add to it.
class Recording {
 public:
  static constexpr std::size_t kMaxBytes = 1 << 30;

  enum class Source { Terminal, Output, Errors };

  // Throws to refuse the launch.
  explicit Recording(std::string path);

  void add(Source source, std::string_view bytes);
  void note_size(unsigned columns, unsigned rows);

  // Throws if a part is missing.
  void check_whole();

 private:
  void write_event(std::string_view kind, std::string_view data);

  std::string path_;
  Fd file_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::mutex mutex_;
  std::array<OutputFilter, 3> filters_;
  std::array<std::string, 3> unfinished_;  // the start of a character
  std::size_t size_ = 0;
  std::string failure_;
};

}  // namespace corral::terminal
