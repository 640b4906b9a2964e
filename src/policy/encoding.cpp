#include "policy/encoding.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cstdint>

namespace corral::policy {
namespace {

Error not_text(Origin file, int line, std::string_view problem) {
  file.line = line;
  return error_at(file, problem, {{"fix", "save the file as UTF-8 text"}});
}

// As YAML tells them apart: by the mark, or else by the zero byte in an ASCII letter.
const char* utf16_order(std::string_view bytes) {
  if (bytes.size() < 2) return nullptr;
  if (bytes.starts_with("\xff\xfe") || bytes[1] == '\0') return "UTF-16LE";
  if (bytes.starts_with("\xfe\xff") || bytes[0] == '\0') return "UTF-16BE";
  return nullptr;
}

std::string convert_to_utf8(std::string bytes, const char* encoding, const Origin& file) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    throw not_text(file, 1, "this system cannot read UTF-16");
  }
  std::string text(bytes.size() * 2, '\0');
  char* from = bytes.data();
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  if (unread > 0) throw not_text(file, 1, "neither UTF-8 nor valid UTF-16");
  text.resize(text.size() - room);
  return text;
}

// What comes along when a policy is pasted from a web page or a chat. YAML's own error would
// point elsewhere.
void refuse_paste_marks(std::string_view text, const Origin& file) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kMarks = {{
      {"\n```", "a Markdown fence"},
      {"\n\u00a0", "a no-break space"},
      {":\u00a0", "a no-break space"},
      {"-\u00a0", "a no-break space"},
  }};
  const std::string lines = std::string(1, '\n').append(text);
  for (const auto& [mark, name] : kMarks) {
    const std::size_t at = lines.find(mark);
    if (at == std::string::npos) continue;
    Origin place = file;
    place.line = static_cast<int>(std::ranges::count(text.substr(0, at), '\n')) + 1;
    throw error_at(place, std::string("this line holds ").append(name),
                   {{"fix", "remove it, or type a plain space"}});
  }
}

}  // namespace

std::string decode_lines(std::string_view bytes, const Origin& file) {
  std::string converted;
  if (const char* encoding = utf16_order(bytes)) {
    converted = convert_to_utf8(std::string(bytes), encoding, file);
    bytes = converted;
  }
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.remove_prefix(3);
  std::string text;
  text.reserve(bytes.size());
  int line = 1;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    if (bytes.substr(at).starts_with("\r\n")) continue;
    const char letter = bytes[at] == '\r' ? '\n' : bytes[at];
    if (letter == '\n') {
      ++line;
    } else if (static_cast<unsigned char>(letter) < ' ' && letter != '\t') {
      throw not_text(file, line, "this line holds a control character");
    }
    text += letter;
  }
  return text;
}

std::string decode_text(std::string_view bytes, const Origin& file) {
  std::string text = decode_lines(bytes, file);
  refuse_paste_marks(text, file);
  return text;
}

}  // namespace corral::policy
