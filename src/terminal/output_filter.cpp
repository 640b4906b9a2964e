#include "terminal/output_filter.h"

#include <algorithm>
#include <utility>

#include "terminal/confined_filter.h"

namespace corral::terminal {
namespace {

constexpr char kEscape = '\033';
constexpr char kCancel = '\030';
constexpr char kSubstitute = '\032';
constexpr char kShiftOut = '\016';
constexpr char kShiftIn = '\017';
constexpr std::string_view kCopyCommand = "52;";
constexpr std::string_view kReplacement = "\xef\xbf\xbd";

bool is_printable_ascii(char byte) {
  return byte >= ' ' && byte <= '~';
}

std::size_t utf8_length(unsigned char lead) {
  if (lead < 0xc2 || lead > 0xf4) return 0;
  if (lead < 0xe0) return 2;
  return lead < 0xf0 ? 3 : 4;
}

// Refuses overlong forms, which a lax terminal would read as ESC, and surrogates.
bool continues_character(std::string_view start, unsigned char byte) {
  if (byte < 0x80 || byte > 0xbf) return false;
  if (start == "\xe0") return byte >= 0xa0;
  if (start == "\xed") return byte < 0xa0;
  if (start == "\xf0") return byte >= 0x90;
  if (start == "\xf4") return byte < 0x90;
  return true;
}

bool is_c1_control(std::string_view character) {
  return character[0] == '\xc2' && static_cast<unsigned char>(character[1]) < 0xa0;
}

}  // namespace

std::pair<OutputFilter, std::string> filter_output(const OutputFilter& before,
                                                   std::string_view bytes) {
  OutputFilter filter = before;
  std::string output = filter.parse(bytes);
  return {std::move(filter), std::move(output)};
}

std::string OutputFilter::feed(std::string_view bytes) {
  const auto is_plain = [](char byte) {
    return is_printable_ascii(byte) || byte == '\n' || byte == '\r' || byte == '\t';
  };
  if (state_ == State::Text && character_.empty() && std::ranges::all_of(bytes, is_plain)) {
    return std::string(bytes);
  }
  std::string output;
  std::tie(*this, output) = kFilterOutput(*this, bytes);
  return output;
}

std::string OutputFilter::parse(std::string_view bytes) {
  output_.reserve(bytes.size());
  while (!bytes.empty()) {
    if (state_ == State::Text && character_.empty()) {
      const auto plain = std::ranges::find_if_not(bytes, is_printable_ascii) - bytes.begin();
      output_ += bytes.substr(0, plain);
      bytes.remove_prefix(plain);
      if (bytes.empty()) break;
    }
    decode(bytes[0]);
    bytes.remove_prefix(1);
  }
  return std::exchange(output_, {});
}

void OutputFilter::decode(unsigned char byte) {
  if (!character_.empty()) {
    if (continues_character(character_, byte)) {
      character_ += static_cast<char>(byte);
      if (character_.size() == utf8_length(character_[0])) {
        take_character(character_);
        character_.clear();
      }
      return;
    }
    character_.clear();
    take_character(kReplacement);
  }
  if (byte < 0x80) {
    take_ascii(static_cast<char>(byte));
  } else if (utf8_length(byte) == 0) {
    take_character(kReplacement);
  } else {
    character_ = static_cast<char>(byte);
  }
}

void OutputFilter::take_character(std::string_view character) {
  if (is_c1_control(character)) {
    enter(State::Text);
  } else if (state_ == State::Command) {
    collect(character, kLongestCommand);
  } else if (state_ != State::DroppedString) {
    enter(State::Text);
    output_ += character;
  }
}

void OutputFilter::take_ascii(char byte) {
  if (state_ == State::CommandEnd) {
    if (byte == '\\') {
      end_command("\033\\");
      return;
    }
    enter(State::Escape);
  }
  if (!is_printable_ascii(byte)) {
    take_control_character(byte);
  } else if (state_ == State::Text) {
    output_ += byte;
  } else if (state_ == State::Escape) {
    take_in_escape(byte);
  } else if (state_ == State::Control) {
    collect({&byte, 1}, kLongestControlSequence);
    if (byte >= '@') end_control_sequence();
  } else if (state_ == State::Command) {
    collect({&byte, 1}, body_.starts_with(kCopyCommand) ? kLongestCopy : kLongestCommand);
  }
}

// Among those dropped: ENQ, which makes the terminal type, and CAN, which starts ZMODEM.
void OutputFilter::take_control_character(char byte) {
  if (byte == kCancel || byte == kSubstitute) {
    enter(State::Text);
  } else if (state_ == State::Command) {
    if (byte == kEscape) {
      state_ = State::CommandEnd;
    } else if (byte == '\a') {
      end_command("\a");
    } else {
      spoiled_ = true;
    }
  } else if (byte == kEscape) {
    enter(State::Escape);
  } else if (state_ == State::DroppedString) {
    if (byte == '\a') enter(State::Text);
  } else if (byte >= '\a' && byte <= kShiftIn) {
    if (byte >= kShiftOut) screen_.note_shift(byte == kShiftOut);
    output_ += byte;
  }
}

void OutputFilter::take_in_escape(char byte) {
  if (body_.empty() && byte == '[') {
    enter(State::Control);
  } else if (body_.empty() && byte == ']') {
    enter(State::Command);
  } else if (body_.empty() && std::string_view("PX^_k").find(byte) != std::string_view::npos) {
    enter(State::DroppedString);  // DCS, SOS, PM, APC and screen's window name
  } else {
    collect({&byte, 1}, kLongestControlSequence);
    if (byte < '0') return;
    if (admit(use_of_escape(body_))) {
      screen_.note_escape(body_);
      output_ += kEscape + body_;
    }
    enter(State::Text);
  }
}

void OutputFilter::enter(State state) {
  state_ = state;
  body_.clear();
  spoiled_ = false;
}

void OutputFilter::collect(std::string_view bytes, std::size_t limit) {
  if (body_.size() + bytes.size() > limit) spoiled_ = true;
  if (!spoiled_) body_ += bytes;
}

bool OutputFilter::admit(SequenceUse use) {
  if (spoiled_ || use == SequenceUse::Forbidden) return false;
  if (use == SequenceUse::Output) return true;
  if (queries_allowed_) ++queries_;
  return queries_allowed_;
}

void OutputFilter::end_control_sequence() {
  const auto sequence = parse_control_sequence(body_);
  if (sequence && screen_.has_room_for(*sequence) && admit(use_of_control_sequence(*sequence))) {
    const std::string text = "\033[" + body_;
    screen_.note_control_sequence(*sequence, text);
    if (sequence->name == "n" && sequence->numbers[0] == 5) ++status_queries_;
    output_ += text;
  }
  enter(State::Text);
}

void OutputFilter::end_command(std::string_view terminator) {
  if (body_.starts_with(kCopyCommand) && !body_.ends_with(";?")) {
    copy_ = spoiled_ ? "(too long)" : body_.substr(body_.rfind(';') + 1);
  }
  if (admit(use_of_command(body_))) {
    screen_.note_command(body_);
    output_.append("\033]").append(body_).append(terminator);
  }
  enter(State::Text);
}

}  // namespace corral::terminal
