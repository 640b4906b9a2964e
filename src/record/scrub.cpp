#include "record/scrub.h"

#include "base/address.h"

namespace corral::record {
namespace {

constexpr std::size_t kMaxHostBytes = 253;
constexpr std::size_t kMaxMethodBytes = 32;
constexpr std::size_t kMaxTextBytes = 512;
constexpr std::size_t kMaxCommandBytes = 8192;
constexpr std::string_view kLeftOut = "...";

constexpr std::string_view kVariableLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
constexpr std::string_view kFlagLetters = "abcdefghijklmnopqrstuvwxyz-";
constexpr std::string_view kHostLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";

bool consists_of(std::string_view text, std::string_view letters) {
  return !text.empty() && text.find_first_not_of(letters) == std::string_view::npos;
}

void cut(std::string& text, std::size_t limit) {
  if (text.size() > limit) text = text.substr(0, limit) + std::string(kLeftOut);
}

// HOST, HOST:PORT or '[IPV6]:PORT'. An amount such as 4GB has the shape of a host.
bool is_plain_value(std::string_view value) {
  const bool quoted = value.starts_with("'[") && value.ends_with('\'');
  if (quoted) value = value.substr(2, value.size() - 3);
  const std::string_view separator = quoted ? "]:" : ":";
  const std::size_t end = value.find(separator);
  if (end == std::string_view::npos) return !quoted && is_plain_host(value);
  return is_plain_host(value.substr(0, end)) &&
         consists_of(value.substr(end + separator.size()), "0123456789");
}

// Where the value starts, if the word sets a variable.
std::size_t start_of_value(std::string_view word, std::string_view word_before) {
  constexpr std::string_view kJoined = "--env=";
  const bool joined = word.starts_with(kJoined);
  const std::size_t equals = word.find('=', joined ? kJoined.size() : 0);
  const bool sets = joined || word_before == "--env" || word_before == "env" ||
                    consists_of(word.substr(0, equals), kVariableLetters);
  return sets && equals != std::string_view::npos ? equals + 1 : word.size();
}

}  // namespace

bool is_plain_host(std::string_view host) {
  if (host.size() > kMaxHostBytes || host.starts_with('-')) return false;
  return consists_of(host, kHostLetters) || IpAddress::parse(host);
}

bool is_safe_to_paste(std::string_view fix) {
  constexpr std::string_view kPreset = "--allow preset:";
  if (fix.starts_with(kPreset)) return consists_of(fix.substr(kPreset.size()), kFlagLetters);
  if (fix == "--nested" || fix == "--sudo") return true;
  const std::size_t space = fix.find(' ');
  return fix.size() <= kMaxTextBytes && fix.starts_with("--") && space != std::string_view::npos &&
         consists_of(fix.substr(0, space), kFlagLetters) && is_plain_value(fix.substr(space + 1));
}

Event scrub(Event event) {
  if (!is_safe_to_paste(event.fix) || !(event.host.empty() || is_plain_host(event.host))) {
    event.fix = {};
  }
  if (event.kind != Event::Kind::File)
    event.path = event.path.substr(0, event.path.find_first_of("?#"));
  cut(event.host, kMaxHostBytes);
  cut(event.method, kMaxMethodBytes);
  for (std::string* text : {&event.path, &event.rule, &event.reason, &event.package})
    cut(*text, kMaxTextBytes);
  return event;
}

std::vector<std::string> scrub(const std::vector<std::string>& command) {
  std::vector<std::string> words;
  std::size_t room = kMaxCommandBytes;
  std::string_view before;
  for (const std::string& word : command) {
    std::string& kept = words.emplace_back(word);
    cut(kept, std::min(start_of_value(word, before), room));
    if (kept.size() >= room) break;
    room -= kept.size() + 1;
    before = word;
  }
  return words;
}

}  // namespace corral::record
