#include "plan/seatbelt/sbpl.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "base/path.h"
#include "base/text.h"
#include "policy/glob.h"

namespace corral::plan {
namespace {

// A literal of more than 1,024 bytes makes the whole profile invalid, and a byte can take four.
constexpr std::size_t kLongestPiece = 240;
constexpr std::size_t kLongestCharacter = 4;

// APFS takes each of these characters for the plain letters beside it.
constexpr auto kLookAlikes = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"ffi", "\ufb03"},
    {"ffl", "\ufb04"},
    {"ff", "\ufb00"},
    {"fi", "\ufb01"},
    {"fl", "\ufb02"},
    {"ss", "\u00df|\u1e9e"},
    {"st", "\ufb05|\ufb06"},
    {"s", "\u017f"},
    {"k", "\u212a"},
});

std::string sbpl_literal(std::string_view piece) {
  std::string escaped;
  for (const char letter : piece) {
    if (letter == '"' || letter == '\\') escaped += '\\';
    escaped += letter;
  }
  return '"' + printable(escaped) + '"';
}

std::string regex_for_text(std::string_view text) {
  constexpr std::string_view kSpecial = R"(\^$.|?*+()[]{})";
  std::string regex;
  for (const char letter : text) {
    if (kSpecial.find(letter) != std::string_view::npos) regex += '\\';
    regex += letter;
  }
  return regex;
}

char in_upper_case(char letter) {
  return letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
}

// For text in lower case. The look-alike of all of `text` is left out unless `whole` is set.
std::string regex_for_any_case(std::string_view text, bool whole = true) {
  std::string regex;
  for (std::string_view rest = text; !rest.empty();) {
    const auto* alike = std::ranges::find_if(kLookAlikes, [&](const auto& entry) {
      return rest.starts_with(entry.first) && (whole || entry.first != text);
    });
    if (alike != kLookAlikes.end()) {
      regex.append("(").append(regex_for_any_case(alike->first, false));
      regex.append("|").append(alike->second).append(")");
    } else if (in_upper_case(rest.front()) != rest.front()) {
      regex += {'[', rest.front(), in_upper_case(rest.front()), ']'};
    } else {
      regex += regex_for_text(rest.substr(0, 1));
    }
    rest.remove_prefix(alike != kLookAlikes.end() ? alike->first.size() : 1);
  }
  return regex;
}

// The length of the [set] that starts the text, or 0 if it is never closed.
std::size_t set_length(std::string_view text) {
  std::size_t at = text.starts_with("[!") || text.starts_with("[^") ? 2 : 1;
  if (text.substr(at).starts_with(']')) ++at;
  while (at < text.size() && text[at] != ']') {
    const std::size_t class_end = text.find(":]", at + 2);
    if (text.substr(at).starts_with("[:") && class_end != std::string_view::npos) {
      at = class_end + 2;
    } else {
      at += text[at] == '\\' ? 2 : 1;
    }
  }
  return at < text.size() ? at + 1 : 0;
}

// Dialects disagree on punctuation within brackets, so a set is spelled by the plain characters
// that it leaves out or has. If it has any other, it matches all others: it only ever denies.
std::string regex_for_set(std::string_view set) {
  std::string members;
  std::string others;
  bool has_odd_member = false;
  for (int code = 1; code < 256; ++code) {
    const std::string letter(1, static_cast<char>(code));
    const std::string lower = lowercase(letter);
    const bool is_member = policy::matches_name(set, lower) ||
                           policy::matches_name(set, std::string(1, in_upper_case(lower.front())));
    if (code < 128 && (std::isalnum(code) != 0 || code == '_' || code == '.')) {
      (is_member ? members : others) += letter;
    } else {
      has_odd_member = has_odd_member || is_member;
    }
  }
  return has_odd_member || members.empty() ? "[^/" + others + "]" : "[" + members + "]";
}

std::string regex_for_name(std::string_view pattern) {
  std::string regex;
  std::string plain;
  while (!pattern.empty()) {
    const char first = pattern.front();
    const std::size_t set = first == '[' ? set_length(pattern) : 0;
    if (set > 0 || first == '*' || first == '?') {
      regex += regex_for_any_case(lowercase(std::exchange(plain, {})));
      regex += set > 0 ? regex_for_set(pattern.substr(0, set)) : (first == '*' ? "[^/]*" : "[^/]");
    } else {
      if (first == '\\' && pattern.size() > 1) pattern.remove_prefix(1);
      plain += pattern.front();
    }
    pattern.remove_prefix(std::max<std::size_t>(set, 1));
  }
  return regex + regex_for_any_case(lowercase(plain));
}

std::string regex_filter(std::string_view folder, const std::string& below) {
  const std::string top = folder == "/" ? "" : regex_for_text(seatbelt_path(folder));
  return "(regex " + sbpl_string("^" + top + below + "(/|$)") + ")";
}

}  // namespace

std::string sbpl_string(std::string_view text) {
  if (text.size() <= kLongestPiece) return sbpl_literal(text);
  std::string joined = "(string-append";
  while (!text.empty()) {
    std::size_t size = std::min(text.size(), kLongestPiece - kLongestCharacter);
    while (size < std::min(text.size(), kLongestPiece) && (text[size] & 0xc0) == 0x80) ++size;
    joined.append("\n    ").append(sbpl_literal(text.substr(0, size)));
    text.remove_prefix(size);
  }
  return joined + ")";
}

std::string seatbelt_path(std::string_view path) {
  const bool is_private =
      is_within(path, "/tmp") || is_within(path, "/var") || is_within(path, "/etc");
  return std::string(is_private ? "/private" : "").append(path);
}

std::string literal_filter(std::string_view path) {
  return "(literal " + sbpl_string(seatbelt_path(path)) + ")";
}

std::string subpath_filter(std::string_view path) {
  return "(subpath " + sbpl_string(seatbelt_path(path)) + ")";
}

std::string glob_filter(std::string_view folder, std::string_view glob) {
  std::string below;
  for (const std::string_view part : split(glob, '/')) {
    below += part == "**" ? "(/[^/]+)*" : "/" + regex_for_name(part);
  }
  return regex_filter(folder, below);
}

std::string names_filter(std::string_view folder, const std::vector<std::string>& names) {
  std::vector<std::string> choices;
  choices.reserve(names.size());
  for (const std::string& name : names) choices.push_back(regex_for_any_case(lowercase(name)));
  return regex_filter(folder, "/(" + join(choices, "|") + ")");
}

void SbplWriter::heading(std::string_view words) {
  heading_ = std::string("\n;; ").append(words).append("\n");
}

void SbplWriter::rule(std::string_view action, const std::vector<std::string>& filters) {
  if (filters.empty()) return;
  text_.append(std::exchange(heading_, {})).append("(").append(action);
  for (const std::string& filter : filters) text_.append("\n  ").append(filter);
  // The tag marks this run's denials in the system log.
  text_ += action.starts_with("deny") ? "\n  (with message corral-tag))\n" : ")\n";
}

void SbplWriter::verbatim(std::string_view text) {
  text_.append(std::exchange(heading_, {})).append(text);
}

}  // namespace corral::plan
