#include "protocol/request_target.h"

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "protocol/encoding.h"

namespace corral::protocol {
namespace {

std::string without_dot_segments(std::string_view path) {
  std::string kept;
  for (const std::string_view segment : split(path, '/')) {
    if (segment != ".") kept.append("/").append(segment);
  }
  return kept.empty() ? "/" : kept;
}

// As read by servers that decode twice, take \ for / or drop ;parameters.
std::string lenient_reading(const std::string& decoded) {
  std::string text = percent_decode_leniently(decoded);
  std::ranges::replace(text, '\\', '/');
  std::string path;
  for (const std::string_view segment : split(text, '/')) {
    path.append("/").append(segment.substr(0, segment.find(';')));
  }
  return without_dot_segments(path);
}

bool has_control_character(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char byte) { return byte < ' ' || byte == 127; });
}

std::vector<std::string> readings_as_path(std::string_view path) {
  const std::optional<std::string> decoded = percent_decode(path);
  if (!decoded || !decoded->starts_with('/')) return {};
  const std::string literal = without_dot_segments(*decoded);
  const std::string lenient = lenient_reading(*decoded);
  if (has_control_character(literal) || has_control_character(lenient)) return {};
  // How far ".." climbs depends on what a server counts as a segment.
  const bool climbs = normalise(lenient) != lenient;
  const bool unclear_segments = lenient != literal || path.find("//") != std::string_view::npos ||
                                std::ranges::count(path, '/') != std::ranges::count(*decoded, '/');
  if (climbs && unclear_segments) return {};
  std::vector<std::string> readings = {normalise(literal), literal,
                                       without_dot_segments(decode_within_segments(path)), lenient};
  readings.erase(std::unique(readings.begin(), readings.end()), readings.end());
  return readings;
}

}  // namespace

std::optional<RequestTarget> RequestTarget::parse(std::string_view text) {
  if (text.find('#') != std::string_view::npos) return std::nullopt;
  RequestTarget target;
  if (text != "*" && !text.starts_with('/')) {
    const std::string scheme = lowercase(text.substr(0, text.find("://")));
    if ((scheme != "http" && scheme != "https") || scheme.size() == text.size())
      return std::nullopt;
    text.remove_prefix(scheme.size() + 3);
    const std::string_view authority = text.substr(0, text.find_first_of("/?"));
    target.authority = HostPort::parse(authority);
    if (!target.authority) return std::nullopt;
    if (target.authority->port == 0) target.authority->port = scheme == "http" ? 80 : 443;
    target.is_https = scheme == "https";
    text.remove_prefix(authority.size());
  }
  target.path = text.substr(0, text.find('?'));
  target.query = text.substr(target.path.size());
  if (target.path.empty()) target.path += '/';
  return target;
}

std::vector<std::string> readings_of(std::string_view path) {
  std::vector<std::string> readings = readings_as_path(path);
  // To a server that resolves it as a URL reference, "//v2/admin" is /admin on the host v2.
  constexpr std::string_view kSlashes = "/\\";
  if (readings.empty() || path.find_first_of(kSlashes, 1) != 1) return readings;
  const std::size_t end = path.find_first_of(kSlashes, path.find_first_not_of(kSlashes));
  std::string rest = "/";
  if (end != std::string_view::npos) rest += path.substr(end + 1);
  const std::vector<std::string> more = readings_as_path(rest);
  if (more.empty()) return {};
  readings.insert(readings.end(), more.begin(), more.end());
  return readings;
}

std::string decode_within_segments(std::string_view path) {
  std::string decoded;
  for (const std::string_view segment : split(path, '/')) {
    decoded += '/';
    for (const char byte : percent_decode_leniently(segment)) {
      decoded += byte == '/' ? std::string_view("%2F") : std::string_view(&byte, 1);
    }
  }
  return decoded.empty() ? "/" : decoded;
}

std::vector<std::string> parameter_names(std::string_view target) {
  const std::size_t start = target.find('?');
  std::string query(start == std::string_view::npos ? "" : target.substr(start + 1));
  std::ranges::replace(query, ';', '&');
  std::vector<std::string> names;
  for (const std::string_view pair : split(query, '&')) {
    names.push_back(percent_decode_leniently(pair.substr(0, pair.find('='))));
  }
  return names;
}

}  // namespace corral::protocol
