#include "protocol/bridge_checks.h"

#include <algorithm>
#include <vector>

#include "base/git_names.h"
#include "base/letters.h"
#include "base/numbers.h"
#include "base/text.h"
#include "protocol/encoding.h"

namespace corral::protocol {
namespace {

class ObjectHeaders {
 public:
  explicit ObjectHeaders(std::string_view text) : lines_(split(text, '\n')) {}

  // The next header's value, if it has that name.
  std::optional<std::string_view> take(std::string_view name) {
    if (is_over() || !lines_[next_].starts_with(std::string(name) + " ")) return std::nullopt;
    return lines_[next_++].substr(name.size() + 1);
  }

  bool take_id(std::string_view name) {
    const std::optional<std::string_view> value = take(name);
    is_sound_ = is_sound_ && (!value || is_object_id(*value));
    return value.has_value();
  }

  bool take_person(std::string_view name) {
    return take(name).value_or("").find("> ") != std::string_view::npos;
  }

  [[nodiscard]] bool is_over() const { return next_ == lines_.size(); }
  [[nodiscard]] bool is_sound() const { return is_sound_; }

 private:
  std::vector<std::string_view> lines_;
  std::size_t next_ = 0;
  bool is_sound_ = true;
};

bool is_link_letter(char letter) {
  return letter > ' ' && letter <= '~' &&
         std::string_view("\"<>\\`").find(letter) == std::string_view::npos;
}

// A login's own address is read without looking for one more within it.
std::optional<WebLink> read_link_host(std::string_view link) {
  if (!link.starts_with("http://") && !link.starts_with("https://")) return std::nullopt;
  link.remove_prefix(link.find("//") + 2);
  WebLink found{lowercase(link.substr(0, link.find_first_of("/?#")))};
  if (!is_word_with(found.host, "._-:[]") || found.host.size() > 260) return std::nullopt;
  for (const std::string_view name : {"localhost:", "127.0.0.1:", "[::1]:"}) {
    if (!found.host.starts_with(name)) continue;
    const std::string digits = found.host.substr(name.size());
    found.loopback_port = number_at_start<std::uint16_t>(digits).value_or(0);
    if (std::to_string(found.loopback_port) != digits) return std::nullopt;
  }
  return found;
}

}  // namespace

std::optional<std::string> describe_signable(std::string_view payload) {
  const std::size_t end = payload.find("\n\n");
  if (end == std::string_view::npos || payload.starts_with('\n') ||
      payload.find('\0') != std::string_view::npos) {
    return std::nullopt;
  }
  ObjectHeaders headers(payload.substr(0, end));
  if (headers.take_id("object")) {
    const bool has_type = headers.take("type").has_value();
    const std::string name(headers.take("tag").value_or(""));
    const bool is_tag = has_type && is_ref_name(name) && headers.take_person("tagger") &&
                        headers.is_over() && headers.is_sound();
    return is_tag ? std::optional("tag " + name) : std::nullopt;
  }
  if (!headers.take_id("tree")) return std::nullopt;
  while (headers.take_id("parent")) {
  }
  // Others may follow, such as `encoding` and `mergetag`.
  if (!headers.take_person("author") || !headers.take_person("committer") || !headers.is_sound()) {
    return std::nullopt;
  }
  const std::string_view message = payload.substr(end + 2);
  return "commit: " + std::string(message.substr(0, message.find('\n')));
}

std::optional<WebLink> read_web_link(std::string_view link) {
  if (link.size() > kMaxLinkBytes || !std::ranges::all_of(link, is_link_letter))
    return std::nullopt;
  std::optional<WebLink> found = read_link_host(link);
  const std::size_t query = link.find('?');
  if (!found || query == std::string_view::npos) return found;
  constexpr std::string_view kCallback = "redirect_uri=";
  for (const std::string_view field : split(link.substr(query + 1), '&')) {
    if (!field.starts_with(kCallback)) continue;
    const auto callback = read_link_host(percent_decode_leniently(field.substr(kCallback.size())));
    if (callback && callback->loopback_port != 0) found->loopback_port = callback->loopback_port;
  }
  return found;
}

}  // namespace corral::protocol
