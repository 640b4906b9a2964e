#include "terminal/confirmation.h"

#include <fmt/format.h>

#include "base/letters.h"
#include "base/numbers.h"
#include "base/text.h"

namespace corral::terminal {

Confirmation::Confirmation(UserQuestion question)
    : question_(std::move(question)),
      code_(std::to_string(100 + random_bits() % 900)),
      due_(std::chrono::steady_clock::now() + kPatience) {}

// The question comes last, so that a long subject cannot push it off the screen.
std::string Confirmation::draw() const {
  return fmt::format(
      "\033[?1049h\033[m\033[H\033[2J{}\r\n\r\ncorral: {}\r\nType {} for yes, or press Enter for "
      "no: ",
      printable(question_.subject), printable(question_.question), code_);
}

std::string Confirmation::erase() {
  return "\033[2J\033[?1049l";
}

std::string Confirmation::take_keys(std::string_view keys) {
  std::string echo;
  is_refused_ = is_refused_ || keys == "\033";
  for (const char byte : keys) {
    if (reader_.take(byte) != KeyReader::Token::Key || reader_.last().size() > 1 || verdict()) {
      continue;
    }
    if (byte == '\r' || byte == '\n' || byte == '\003') is_refused_ = true;
    if (is_digit(byte)) {
      typed_ += byte;
      echo += byte;
    } else if (byte == '\177' && !typed_.empty()) {
      typed_.pop_back();
      echo += "\b \b";
    }
  }
  reader_.end_read();
  return echo;
}

std::optional<bool> Confirmation::verdict() const {
  if (typed_.size() == code_.size()) return typed_ == code_;
  if (is_refused_ || std::chrono::steady_clock::now() > due_) return false;
  return std::nullopt;
}

}  // namespace corral::terminal
