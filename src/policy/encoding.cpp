#include "policy/encoding.h"

#include <algorithm>
#include <array>
#include <bit>
#include <boost/locale/encoding_utf.hpp>
#include <cstdint>
#include <optional>

namespace corral::policy {
namespace {

Error not_text(Origin file, int line, std::string_view problem) {
  file.line = line;
  return error_at(file, problem, {{"fix", "save the file as UTF-8 text"}});
}

// As YAML tells them apart: by the mark, or else by the zero byte in an ASCII letter.
std::optional<std::endian> utf16_order(std::string_view bytes) {
  if (bytes.size() < 2) return std::nullopt;
  if (bytes.starts_with("\xff\xfe") || bytes[1] == '\0') return std::endian::little;
  if (bytes.starts_with("\xfe\xff") || bytes[0] == '\0') return std::endian::big;
  return std::nullopt;
}

// Not with iconv, which loads a library and so fails in a worker.
std::string convert_to_utf8(std::string_view bytes, std::endian order, const Origin& file) try {
  if (bytes.size() % 2 != 0) throw boost::locale::conv::conversion_error();
  const std::size_t high = order == std::endian::big ? 0 : 1;
  std::u16string units;
  for (std::size_t at = 0; at < bytes.size(); at += 2) {
    units += static_cast<char16_t>(static_cast<unsigned char>(bytes[at + high]) << 8 |
                                   static_cast<unsigned char>(bytes[at + 1 - high]));
  }
  return boost::locale::conv::utf_to_utf<char>(units, boost::locale::conv::stop);
} catch (const boost::locale::conv::conversion_error&) {
  throw not_text(file, 1, "neither UTF-8 nor valid UTF-16");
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
  if (const auto order = utf16_order(bytes)) {
    converted = convert_to_utf8(bytes, *order, file);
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
