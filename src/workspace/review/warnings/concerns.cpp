#include "workspace/review/warnings/concerns.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <initializer_list>
#include <unordered_set>

#include "base/text.h"
#include "policy/glob.h"

namespace corral::workspace {
namespace {

constexpr std::size_t kLongEncoding = 200;  // a SHA-512 in hexadecimal takes 128
constexpr std::size_t kWrappedEncoding = 60;
constexpr std::size_t kBinaryProbeBytes = 8000;  // as git looks
constexpr std::size_t kExcerptBytes = 100;
constexpr auto kNowhere = std::string_view::npos;

bool mentions(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](auto word) { return text.find(word) != kNowhere; });
}

bool looks_binary(std::string_view content) {
  return content.substr(0, kBinaryProbeBytes).find('\0') != kNowhere;
}

bool has_control_character(std::string_view text) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    const unsigned char letter = text[at];
    const unsigned char next = at + 1 < text.size() ? text[at + 1] : '\n';
    if (letter == '\t' || letter == '\n' || letter == '\f' || (letter == '\r' && next == '\n')) {
      continue;
    }
    if (letter < ' ' || letter == 0x7f || (letter == 0xc2 && next >= 0x80 && next < 0xa0)) {
      return true;
    }
  }
  return false;
}

// A joiner is at home in emoji and in some scripts, and a byte order mark at the very start.
bool has_invisible_mark(std::string_view text) {
  for (std::size_t at = 0; at + 1 < text.size(); ++at) {
    if (static_cast<unsigned char>(text[at]) < 0xc2) continue;
    const std::string_view rest = text.substr(at);
    const std::string_view mark = rest.substr(0, 3);
    const bool follows_ascii = at == 0 || static_cast<unsigned char>(text[at - 1]) < 0x80;
    if (mark == "\u200b" || mark == "\u200e" || mark == "\u200f" ||
        (mark >= "\u2028" && mark <= "\xe2\x80\xae") ||
        (mark >= "\u2060" && mark <= "\xe2\x81\xa9") || mark == "\u3164" ||
        (mark == "\ufeff" && at > 0) || rest.starts_with("\u061c") || rest.starts_with("\u00ad") ||
        rest.starts_with("\xf3\xa0") || (follows_ascii && (mark == "\u200c" || mark == "\u200d"))) {
      return true;
    }
  }
  return false;
}

// The longest stretch of base64, hexadecimal or \x escapes. A rule of dashes is none of them.
std::size_t longest_encoding(std::string_view line) {
  std::size_t longest = 0;
  std::size_t length = 0;
  std::size_t letters = 0;
  for (const unsigned char letter : line) {
    const bool is_word = std::isalnum(letter) != 0;
    const bool fits =
        is_word || std::string_view("+/=_-\\%").find(static_cast<char>(letter)) != kNowhere;
    length = fits ? length + 1 : 0;
    letters = fits ? letters + (is_word ? 1 : 0) : 0;
    if (2 * letters > length) longest = std::max(longest, length);
  }
  return longest;
}

bool is_interpreter(std::string_view word) {
  word = word.substr(word.rfind('/') + 1);
  word = word.substr(0, word.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
  return std::ranges::count(
             split("sh bash zsh dash ksh python perl ruby node php iex pwsh sudo", ' '), word) > 0;
}

bool downloads_and_runs(std::string_view line) {
  if (mentions(line, {"urlopen(", "requests.get(", "fetch(", "downloadstring("})) {
    return mentions(line, {"exec(", "eval(", "(eval)", "iex", "invoke-expression"});
  }
  std::size_t at = kNowhere;
  for (const char* tool : {"curl ", "wget ", "iwr ", "irm ", "invoke-webrequest "}) {
    at = std::min(at, line.find(tool));
  }
  if (at == kNowhere) return false;
  const std::string_view before = line.substr(0, at);
  if (before.ends_with("<(") || before.ends_with("$(") || before.ends_with('`')) {
    if (mentions(before, {"sh ", "eval", "source ", "python"})) return true;
  }
  while ((at = line.find_first_of("|;&", at)) != kNowhere) {
    const std::string_view next = trim(line.substr(++at, kExcerptBytes));
    if (is_interpreter(next.substr(0, next.find(' '))) || next.starts_with("chmod ") ||
        next.starts_with("./")) {
      return true;
    }
  }
  return false;
}

class LineInspector {
 public:
  LineInspector(const std::string& path, std::string_view before, std::vector<Concern>& found)
      : path_(path), before_(before), found_(found) {
    static const std::vector<std::string_view> kFiles = flagged_entries("registry");
    const std::string lower = lowercase(path);
    names_registries_ =
        std::ranges::any_of(kFiles, [&](auto glob) { return policy::matches_path(glob, lower); });
  }

  void inspect(std::string_view line, std::size_t number) {
    const std::string lower = lowercase(line);
    const std::size_t encoded = longest_encoding(line);
    const bool is_wrapped = encoded >= kWrappedEncoding && encoded + 4 >= trim(line).size();
    wrapped_ = is_wrapped ? wrapped_ + encoded : 0;
    if (encoded >= kLongEncoding || wrapped_ >= 2 * kLongEncoding) {
      add(number, "encoded", "a long encoded string");
    }
    if (downloads_and_runs(lower)) add(number, "download-and-run", "downloads and runs", line);
    if (has_invisible_mark(line)) {
      add(number, "invisible-unicode", "invisible or bidirectional Unicode", line);
    }
    if (has_control_character(line)) add(number, "control-characters", "control characters", line);
    if (names_registries_ && names_new_registry(lower)) {
      add(number, "registry", "a new registry address", line);
    }
  }

 private:
  [[nodiscard]] bool names_new_registry(std::string_view line) const {
    static const std::vector<std::string_view> kUsual = flagged_entries("host");
    const std::size_t scheme = line.find("://");
    if (scheme == kNowhere || mentions(line, {"github.com/rust-lang/crates.io-index\""}) ||
        !mentions(line.substr(0, scheme),
                  {"registry", "index", "resolved", "source", "mirror", "proxy", "remote", "maven",
                   "tarball", "url =", "url=", "url ", "<url>", "links", "-i ", "value="})) {
      return false;
    }
    const std::string_view address = line.substr(scheme + 3);
    const std::string host(address.substr(0, address.find_first_of("/\"' \r<")));
    if (std::ranges::count(kUsual, host) > 0) return false;
    return !mentions(before_, {"://" + host + "/", "://" + host + "\"", "://" + host + "\n"});
  }

  void add(std::size_t number, const char* kind, std::string text, std::string_view line = "") {
    if (std::ranges::count(found_, kind, &Concern::kind) > 0) return;
    line = trim(line);
    if (!line.empty()) text.append(": ").append(line.substr(0, kExcerptBytes));
    if (line.size() > kExcerptBytes) text += "...";
    found_.push_back({path_, number, kind, std::move(text)});
  }

  const std::string& path_;
  std::string_view before_;
  std::vector<Concern>& found_;
  bool names_registries_ = false;
  std::size_t wrapped_ = 0;
};

}  // namespace

std::string Concern::place() const {
  return line == 0 ? path : fmt::format("{}:{}", path, line);
}

std::vector<Concern> find_concerns(const std::string& path, const FileVersion& before,
                                   const FileVersion& after) {
  std::vector<Concern> found;
  if (!after.exists) return found;
  if (!before.exists && (has_deceptive_characters(path) || path.find('\n') != kNowhere)) {
    found.push_back({path, 0, "name", "its name has control or invisible characters"});
  }
  if (after.is_link) return found;
  if (after.is_executable && !before.is_executable) {
    found.push_back(
        {path, 0, "executable", before.exists ? "made executable" : "a new executable"});
  }
  const std::optional<std::string> content = after.content();
  if (!content) {
    found.push_back({path, 0, "large", "too large to be searched"});
    return found;
  }
  const std::string old = before.exists ? before.content().value_or("") : "";
  if (looks_binary(*content) && *content != old) {
    found.push_back({path, 0, "binary", before.exists ? "a changed binary" : "a new binary"});
  }
  if (looks_binary(*content)) return found;

  const std::vector<std::string_view> old_lines = split(old, '\n');
  const std::unordered_set<std::string_view> known(old_lines.begin(), old_lines.end());
  LineInspector inspector(path, old, found);
  std::string_view rest = *content;
  for (std::size_t number = 1; !rest.empty(); ++number) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    if (!known.contains(line)) inspector.inspect(line, number);
  }
  return found;
}

bool has_deceptive_characters(std::string_view text) {
  return has_control_character(text) || has_invisible_mark(text);
}

}  // namespace corral::workspace
