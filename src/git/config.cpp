#include "git/config.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "git/parsers.h"

namespace corral::git {
namespace {

constexpr std::string_view kSectionLetters =
    ".-0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
constexpr std::string_view kKeyLetters = kSectionLetters.substr(1);
constexpr std::string_view kKeyInitials = kSectionLetters.substr(kSectionLetters.find('a'));

// Every setting has a copy of its section's name, so a long one could fill the memory.
constexpr std::size_t kMaxParsedBytes = 8 * kMaxGitFileBytes;

class GitConfigParser {
 public:
  explicit GitConfigParser(std::string_view text) : text_(text), size_(text.size()) {
    if (text_.starts_with("\xef\xbb\xbf")) text_.remove_prefix(3);
    expect(text_.find('\0') == std::string_view::npos);
  }

  std::vector<GitSetting> parse() {
    std::vector<GitSetting> settings;
    std::size_t bytes = 0;
    for (take_all(" \t\r\n"); !text_.empty(); take_all(" \t\r\n")) {
      if (take_if('[')) {
        read_header();
      } else if (text_.front() == '#' || text_.front() == ';') {
        skip_line();
      } else if (const std::size_t begin = size_ - text_.size(); read_setting()) {
        bytes += place_.section.size() + place_.subsection.size();
        if (!expect(bytes < kMaxParsedBytes)) break;
        settings.push_back(place_);
        spans.emplace_back(begin, size_ - text_.size());
      }
    }
    return settings;
  }

  [[nodiscard]] bool was_sound() const { return is_sound_; }

  std::vector<std::pair<std::size_t, std::size_t>> spans;  // of each setting, from its key on

 private:
  bool expect(bool fact) {
    is_sound_ = is_sound_ && fact;
    return fact;
  }

  void skip_line() { text_.remove_prefix(std::min(text_.find('\n'), text_.size())); }

  std::string_view take_all(std::string_view letters) {
    const std::string_view taken = text_.substr(0, text_.find_first_not_of(letters));
    text_.remove_prefix(taken.size());
    return taken;
  }

  bool take_if(char letter) {
    if (!text_.starts_with(letter)) return false;
    text_.remove_prefix(1);
    return true;
  }

  char take_letter() {
    if (text_.starts_with("\r\n")) text_.remove_prefix(1);
    if (text_.empty()) return '\n';
    const char letter = text_.front();
    text_.remove_prefix(1);
    expect(letter != '\r');  // versions of git differ on what a lone one is
    return letter;
  }

  // After the "[".
  void read_header() {
    place_ = {lowercase(take_all(kSectionLetters))};
    expect(!place_.section.empty());
    const std::size_t dot = place_.section.find('.');
    if (!take_all(" \t").empty() && expect(take_if('"'))) {
      for (char letter = take_letter(); letter != '"'; letter = take_letter()) {
        if (letter == '\\') letter = take_letter();
        if (!expect(letter != '\n')) return;
        place_.subsection += letter;
      }
      expect(!place_.subsection.empty() && dot == std::string::npos);
    } else if (dot != std::string::npos) {
      place_.subsection = place_.section.substr(dot + 1);
      place_.section.resize(dot);
      expect(!place_.subsection.empty() && !place_.section.empty());
    }
    if (!expect(take_if(']'))) skip_line();
  }

  bool read_setting() {
    expect(kKeyInitials.find(text_.front()) != std::string_view::npos && !place_.section.empty());
    place_.key = lowercase(take_all(kKeyLetters));
    take_all(" \t");
    if (take_if('=')) {
      place_.value = read_value();
    } else {
      place_.value = "true";
      if (!expect(take_letter() == '\n')) skip_line();
    }
    return !place_.key.empty();
  }

  std::string read_value() {
    std::string value;
    std::string spaces;
    bool quoted = false;
    for (char letter = take_letter(); letter != '\n'; letter = take_letter()) {
      if (!quoted && (letter == '#' || letter == ';')) {
        skip_line();
      } else if (!quoted && (letter == ' ' || letter == '\t')) {
        if (!value.empty()) spaces += letter;
      } else {
        value += spaces;
        spaces.clear();
        if (letter == '"') {
          quoted = !quoted;
        } else if (letter == '\\') {
          value += read_escape();
        } else {
          value += letter;
        }
      }
    }
    expect(!quoted);
    return value;
  }

  std::string_view read_escape() {
    constexpr std::string_view kWritten = "ntb\"\\";
    constexpr std::string_view kMeant = "\n\t\b\"\\";
    const char letter = take_letter();
    const std::size_t at = kWritten.find(letter);
    if (at != std::string_view::npos) return kMeant.substr(at, 1);
    expect(letter == '\n');  // the line goes on
    return "";
  }

  std::string_view text_;
  std::size_t size_;
  GitSetting place_;
  bool is_sound_ = true;
};

std::string git_quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    if (letter == '\n' || letter == '"' || letter == '\\') quoted += '\\';
    quoted += letter == '\n' ? 'n' : letter;
  }
  return quoted + "\"";
}

}  // namespace

std::string GitSetting::name() const {
  return section + "." + (subsection.empty() ? "" : subsection + ".") + key;
}

ConfigReading read_config(std::string_view text) {
  GitConfigParser parser(text);
  std::vector<GitSetting> settings = parser.parse();
  return {std::move(settings), std::move(parser.spans), parser.was_sound()};
}

std::vector<GitSetting> parse_git_config(std::string_view text) {
  return text.empty() ? std::vector<GitSetting>() : kReadConfig(text).settings;
}

std::optional<std::vector<GitSetting>> parse_git_config_strictly(std::string_view text) {
  ConfigReading reading = kReadConfig(text);
  if (!reading.is_sound) return std::nullopt;
  return std::move(reading.settings);
}

std::string without_git_settings(std::string_view text, const std::set<std::string>& names) {
  const auto [settings, spans, is_sound] = kReadConfig(text);
  std::string kept;
  std::size_t done = 0;
  for (std::size_t at = 0; at < settings.size(); ++at) {
    if (!names.contains(settings[at].name())) continue;
    kept += text.substr(done, spans.at(at).first - done);
    kept.resize(kept.find_last_not_of(" \t") + 1);
    if (!kept.ends_with('\n')) kept += '\n';  // it shared the line with its section's header
    done = spans.at(at).second;
  }
  return kept.append(text.substr(done));
}

std::string format_git_setting(const GitSetting& setting) {
  const std::string subsection =
      setting.subsection.empty() ? "" : " " + git_quote(setting.subsection);
  return "[" + setting.section + subsection + "]\n\t" + setting.key + " = " +
         git_quote(setting.value) + "\n";
}

}  // namespace corral::git
