#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "terminal/output_filter.h"

namespace corral::terminal {

// The latest output of a terminal that nobody may be watching.
class Backlog {
 public:
  static constexpr std::size_t kKeptBytes = std::size_t{1} << 20;  // and up to as much again

  // Returns whether older output was dropped for it.
  bool add(std::string_view output);

  // Whether nothing was dropped yet.
  [[nodiscard]] bool is_whole() const { return is_whole_; }

  // What was kept, after a word on the dropped part and the modes that it had left on.
  [[nodiscard]] std::string replay() const;

 private:
  std::string text_;
  OutputFilter dropped_;
  bool is_whole_ = true;
};

}  // namespace corral::terminal
