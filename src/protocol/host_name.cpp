#include "protocol/host_name.h"

#include <algorithm>
#include <charconv>

#include "base/address.h"
#include "base/text.h"

namespace corral::protocol {
namespace {

constexpr std::size_t kLongestName = 253;
constexpr std::size_t kLongestLabel = 63;

bool is_plain_label(std::string_view label) {
  return label.size() <= kLongestLabel &&
         label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") == std::string::npos;
}

}  // namespace

std::optional<std::string> canonical_host(std::string_view text) {
  if (const std::optional<IpAddress> address = IpAddress::parse(text)) return address->text();
  if (text.ends_with('.')) text.remove_suffix(1);
  if (text.size() > kLongestName) return std::nullopt;
  std::string name = lowercase(text);
  const std::vector<std::string_view> labels = split(name, '.');
  if (std::ssize(labels) != std::ranges::count(name, '.') + 1 ||
      !std::ranges::all_of(labels, is_plain_label) || name.starts_with('-') ||
      labels.back().starts_with("0x") ||
      labels.back().find_first_not_of("0123456789") == std::string::npos) {
    return std::nullopt;
  }
  return name;
}

std::optional<HostPort> HostPort::parse(std::string_view text) {
  const bool bracketed = text.starts_with('[');
  const std::size_t end = text.find(bracketed ? ']' : ':');
  if (bracketed && end == std::string_view::npos) return std::nullopt;
  const std::string_view host = bracketed ? text.substr(1, end - 1) : text.substr(0, end);
  if (bracketed && host.find(':') == std::string_view::npos) return std::nullopt;
  std::optional<std::string> canonical = canonical_host(host);
  if (!canonical) return std::nullopt;

  HostPort result{std::move(*canonical)};
  const std::string_view rest = text.substr(host.size() + (bracketed ? 2 : 0));
  if (rest.empty() || rest == ":") return result;  // RFC 3986 lets a port be empty
  const char* last = rest.data() + rest.size();
  const auto [stop, error] = std::from_chars(rest.data() + 1, last, result.port);
  if (rest[0] != ':' || error != std::errc{} || stop != last || result.port == 0) {
    return std::nullopt;
  }
  return result;
}

std::string HostPort::text() const {
  const std::string name = host.find(':') == std::string::npos ? host : "[" + host + "]";
  return port == 0 ? name : name + ":" + std::to_string(port);
}

}  // namespace corral::protocol
