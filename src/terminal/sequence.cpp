#include "terminal/sequence.h"

#include <algorithm>
#include <initializer_list>

namespace corral::terminal {
namespace {

constexpr int kLargestNumber = 65535;  // beyond it, terminals wrap around or saturate
constexpr std::string_view kDigits = "0123456789";

template <typename Value>
bool is_among(Value value, std::initializer_list<Value> values) {
  return std::ranges::find(values, value) != values.end();
}

bool is_named(std::string_view name, std::initializer_list<std::string_view> names) {
  return is_among(name, names);
}

bool is_made_of(std::string_view text, std::string_view characters) {
  return text.find_first_not_of(characters) == std::string_view::npos;
}

SequenceUse output_if(bool allowed) {
  return allowed ? SequenceUse::Output : SequenceUse::Forbidden;
}

SequenceUse query_if(bool allowed) {
  return allowed ? SequenceUse::Query : SequenceUse::Forbidden;
}

// Mouse, focus, colour scheme and size events.
bool sends_events(int mode) {
  return is_among(mode, {9, 1000, 1002, 1003, 1004, 2031, 2048});
}

// Left out on purpose: VT52 and Tektronix emulation, whose syntax differs, and clipboard events.
bool is_quiet_mode(int mode) {
  return is_among(mode, {1, 4, 5, 6, 7, 12, 25, 45, 47, 66, 69, 1005, 1006, 1007, 1015, 1016}) ||
         is_among(mode, {1034, 1047, 1048, 1049, 2004, 2026, 2027});
}

SequenceUse use_of_private_modes(const ControlSequence& sequence) {
  const auto known = [](int mode) { return is_quiet_mode(mode) || sends_events(mode); };
  if (sequence.name == "?l") {
    // Programs switch off long lists of modes to be sure, such as highlight tracking (1001).
    return output_if(std::ranges::all_of(sequence.numbers, [&](int mode) {
      return known(mode) || is_among(mode, {3, 1001});
    }));
  }
  if (!std::ranges::all_of(sequence.numbers, known)) return SequenceUse::Forbidden;
  return std::ranges::any_of(sequence.numbers, sends_events) ? SequenceUse::Query
                                                             : SequenceUse::Output;
}

// Sizes and the title stack. Not the title reports (20, 21), nor moving or resizing the window.
SequenceUse use_of_window_operation(const std::vector<int>& numbers) {
  if (is_among(numbers[0], {22, 23})) {
    return output_if(
        std::all_of(numbers.begin() + 1, numbers.end(), [](int number) { return number <= 2; }));
  }
  return query_if(numbers.size() == 1 && is_among(numbers[0], {14, 16, 18}));
}

SequenceUse use_of_colours(std::string_view text) {
  if (text.find('?') != std::string_view::npos) return query_if(is_made_of(text, "0123456789;?"));
  return output_if(
      is_made_of(text, "0123456789;:/#. abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"));
}

// Other schemes start programs on the host when clicked.
bool is_plain_link(std::string_view text) {
  const std::size_t separator = text.find(';');
  if (separator == std::string_view::npos) return false;
  const std::string_view target = text.substr(separator + 1);
  return target.empty() ||
         is_named(target.substr(0, target.find(':')), {"http", "https", "file", "mailto"});
}

// After "9;" a number selects one of ConEmu's commands, which include running a program.
bool is_notice_or_progress(std::string_view text) {
  if (text.starts_with("4;")) return is_made_of(text, "0123456789;");
  const std::size_t start = text.find_first_not_of(" +-");
  return start != std::string_view::npos && kDigits.find(text[start]) == std::string_view::npos;
}

}  // namespace

std::optional<ControlSequence> parse_control_sequence(std::string_view body) {
  ControlSequence sequence{.numbers = {0}};
  if (!body.empty() && body[0] >= '<' && body[0] <= '?') {
    sequence.name = body[0];
    body.remove_prefix(1);
  }
  bool has_parts = false;
  bool in_part = false;
  for (; !body.empty() && body[0] >= '0' && body[0] <= ';'; body.remove_prefix(1)) {
    if (body[0] == ';') {
      sequence.numbers.push_back(0);
      in_part = false;
    } else if (body[0] == ':') {
      has_parts = in_part = true;
    } else if (!in_part) {
      int& number = sequence.numbers.back();
      number = number * 10 + (body[0] - '0');
      if (number > kLargestNumber) return std::nullopt;
    }
  }
  sequence.name += body;
  if (has_parts && sequence.name != "m") return std::nullopt;
  return sequence;
}

SequenceUse use_of_control_sequence(const ControlSequence& sequence) {
  const std::string& name = sequence.name;
  const int first = sequence.numbers[0];
  const bool alone = sequence.numbers.size() == 1;
  // Cursor, erasing, scrolling, tabs, colours and margins.
  if (name.size() == 1 && is_made_of(name, "m@ABCDEFGHIJKLMPSXZ`abdefgrsu")) {
    return SequenceUse::Output;
  }
  if (name == "T") return output_if(alone);  // with more numbers it tracks the mouse
  if (name == "h" || name == "l") return output_if(alone && is_among(first, {4, 34}));
  if (name == "?h" || name == "?l") return use_of_private_modes(sequence);
  if (name == "t") return use_of_window_operation(sequence.numbers);
  if (name == "n") return query_if(alone && is_among(first, {5, 6}));
  if (name == "?n") return query_if(alone && is_among(first, {6, 996}));
  if (name == ">m") return output_if(first == 4);  // modifyOtherKeys
  if (name == "?m") return query_if(alone && first == 4);
  // The reply repeats the number, so it has to be one of ours.
  if (name == "?$p") return query_if(alone && (is_quiet_mode(first) || sends_events(first)));
  // The terminal's kind and version, and the keyboard protocol in use.
  if (is_named(name, {"c", ">c", "=c", ">q", "?u"})) return query_if(alone && first == 0);
  // Selective erasing, sideways scrolling, cursor shape, soft reset, kitty's keyboard protocol.
  return output_if(is_named(name, {"?J", "?K", " @", " A", " q", "!p", ">u", "<u", "=u"}));
}

// Left out on purpose: leaving UTF-8 and asking for 8-bit controls.
SequenceUse use_of_escape(std::string_view body) {
  if (body.size() == 1) return output_if(is_made_of(body, "78=>DEHMc"));
  return output_if(is_named(body, {"(0", "(B", ")0", ")B", "#3", "#4", "#5", "#6", "#8"}));
}

// Numbers are compared as text, so no other spelling of one gets through.
SequenceUse use_of_command(std::string_view body) {
  const std::string_view number = body.substr(0, body.find(';'));
  const std::string_view text = body.substr(std::min(body.size(), number.size() + 1));
  if (is_named(number, {"0", "1", "2"})) return output_if(!text.starts_with('?'));  // titles
  if (is_named(number, {"4", "10", "11", "12"})) return use_of_colours(text);
  if (is_named(number, {"104", "110", "111", "112"})) {
    return output_if(is_made_of(text, "0123456789;"));
  }
  if (number == "8") return output_if(is_plain_link(text));
  if (number == "9") return output_if(is_notice_or_progress(text));
  return output_if(number == "777" && text.starts_with("notify;"));
}

bool is_on_by_default(int private_mode) {
  return private_mode == 7 || private_mode == 25;  // wrapping, and a visible cursor
}

}  // namespace corral::terminal
