#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "supervise/terminal/output_filter.h"

namespace corral {

// The latest output of a terminal that nobody may be watching.
class Backlog {
 public:
  static constexpr std::size_t kKeptBytes = std::size_t{1} << 20;  // and up to as much again

  void add(std::string_view output);

  // Whether nothing was dropped yet.
  [[nodiscard]] bool is_whole() const { return is_whole_; }

  // What was kept, after the modes that the dropped part had left on.
  [[nodiscard]] std::string replay() const { return dropped_.screen().redo() + text_; }

 private:
  std::string text_;
  OutputFilter dropped_;
  bool is_whole_ = true;
};

}  // namespace corral
