#include "terminal/detach/backlog.h"

namespace corral::terminal {

bool Backlog::add(std::string_view output) {
  text_ += output;
  if (text_.size() <= 2 * kKeptBytes) return false;
  // Where it can, it cuts between lines or before a sequence.
  std::size_t cut = text_.size() - kKeptBytes;
  if (const std::size_t edge = text_.find_last_of("\n\033", cut);
      edge != std::string::npos && cut - edge <= OutputFilter::kLongestCommand) {
    cut = text_[edge] == '\n' ? edge + 1 : edge;
  }
  dropped_.feed(std::string_view(text_).substr(0, cut));
  text_.erase(0, cut);
  is_whole_ = false;
  return true;
}

std::string Backlog::replay() const {
  if (is_whole_) return text_;
  return "corral: the run's earlier output was not kept\r\n" + dropped_.screen().redo() + text_;
}

}  // namespace corral::terminal
