#include "protocol/package_index.h"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/utc_time.h"
#include "protocol/package_paths.h"

namespace corral::protocol {
namespace {

using IndexJson = nlohmann::json;

// Anyone can publish a manifest, and writing a deep one out again would overflow the stack.
bool nests_too_deep(std::string_view json) {
  std::size_t depth = 0;
  bool in_text = false;
  for (std::size_t at = 0; at < json.size() && depth <= kMaxIndexDepth; ++at) {
    const char letter = json[at];
    if (letter == '\\') ++at;
    if (letter == '"') in_text = !in_text;
    if (in_text) continue;
    if (letter == '{' || letter == '[') ++depth;
    if ((letter == '}' || letter == ']') && depth > 0) --depth;
  }
  return depth > kMaxIndexDepth;
}

IndexJson parse_index(std::string_view json) {
  return nests_too_deep(json) ? IndexJson() : IndexJson::parse(json, nullptr, false);
}

const IndexJson& member_of(const IndexJson& object, const std::string& key) {
  static const IndexJson nothing;
  const auto found = object.find(key);
  return found == object.end() ? nothing : *found;
}

std::string text_in(const IndexJson& object, const std::string& key) {
  const IndexJson& value = member_of(object, key);
  return value.is_string() ? value.get<std::string>() : "";
}

// Notes the date, and says whether the version stays.
bool is_kept(const std::string& key, const std::string& time, UnixSeconds cutoff,
             AgedIndex& index) {
  const std::optional<UnixSeconds> published = parse_iso_time(time);
  if (published) index.published[key] = *published;
  const bool kept = published && *published <= cutoff;
  ++(kept ? index.kept : index.hidden);
  return kept;
}

using ReleaseNumber = std::array<std::uint64_t, 3>;

// Nothing for a pre-release.
std::optional<ReleaseNumber> release_number(std::string_view version) {
  const std::vector<std::string_view> parts = split(version.substr(0, version.find('+')), '.');
  ReleaseNumber number{};
  if (parts.size() != number.size()) return std::nullopt;
  for (std::size_t at = 0; at < parts.size(); ++at) {
    const char* end = parts[at].data() + parts[at].size();
    if (std::from_chars(parts[at].data(), end, number[at]).ptr != end) return std::nullopt;
  }
  return number;
}

IndexJson tags_left(const IndexJson& tags, const IndexJson& versions) {
  IndexJson left = IndexJson::object();
  if (!tags.is_object()) return left;
  for (const auto& tag : tags.items()) {
    if (versions.contains(text_in(tags, tag.key()))) left[tag.key()] = tag.value();
  }
  if (left.contains("latest")) return left;
  const std::optional<ReleaseNumber> ceiling = release_number(text_in(tags, "latest"));
  std::optional<ReleaseNumber> best;
  for (const auto& version : versions.items()) {
    const std::optional<ReleaseNumber> number = release_number(version.key());
    if (number <= best || (ceiling && number > ceiling)) continue;
    best = number;
    left["latest"] = version.key();
  }
  return left;
}

std::string as_html_text(std::string_view text) {
  std::string html;
  for (const char letter : text) {
    const bool is_special = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    html += is_special ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return html;
}

std::string as_link(const IndexJson& file) {
  std::string url = text_in(file, "url");
  const std::string hash = text_in(member_of(file, "hashes"), "sha256");
  if (!hash.empty()) url += "#sha256=" + hash;
  std::string link = fmt::format("<a href=\"{}\"", as_html_text(url));
  if (const std::string python = text_in(file, "requires-python"); !python.empty()) {
    link += fmt::format(" data-requires-python=\"{}\"", as_html_text(python));
  }
  if (const IndexJson yanked = member_of(file, "yanked"); yanked.is_string() || yanked == true) {
    link += fmt::format(" data-yanked=\"{}\"", as_html_text(text_in(file, "yanked")));
  }
  return fmt::format("{}>{}</a><br>\n", link, as_html_text(text_in(file, "filename")));
}

}  // namespace

std::optional<UnixSeconds> parse_iso_time(std::string_view text) {
  std::optional<UtcTime> read = parse_utc(text);
  if (!read) return std::nullopt;
  const std::string& zone = read->rest.erase(0, read->rest.find_first_not_of(".0123456789"));
  if (zone != "Z" && zone != "+00:00") return std::nullopt;
  return read->time.time_since_epoch().count();
}

std::optional<UnixSeconds> parse_http_time(std::string_view text) {
  const std::optional<UtcTime> read = parse_utc(text, "%a, %d %b %Y %H:%M:%S");
  if (!read || read->rest != " GMT") return std::nullopt;
  return read->time.time_since_epoch().count();
}

std::optional<AgedIndex> age_npm_index(std::string_view json, UnixSeconds cutoff) {
  IndexJson package = parse_index(json);
  if (!member_of(package, "versions").is_object()) return std::nullopt;
  AgedIndex index;
  IndexJson& versions = package["versions"];
  IndexJson& times = package["time"];
  for (auto version = versions.begin(); version != versions.end();) {
    if (is_kept(version.key(), text_in(times, version.key()), cutoff, index)) {
      ++version;
      continue;
    }
    if (times.is_object()) times.erase(version.key());
    version = versions.erase(version);
  }
  package["dist-tags"] = tags_left(member_of(package, "dist-tags"), versions);
  index.text = package.dump();
  return index;
}

std::optional<AgedIndex> age_python_index(std::string_view json, UnixSeconds cutoff,
                                          PythonIndexForm form) {
  IndexJson project = parse_index(json);
  if (!member_of(project, "files").is_array()) return std::nullopt;
  AgedIndex index;
  IndexJson files = IndexJson::array();
  std::map<std::string, bool> has_files;
  for (IndexJson& file : project["files"]) {
    const std::string name = text_in(file, "filename");
    const bool kept = is_kept(name, text_in(file, "upload-time"), cutoff, index);
    if (const auto release = python_file_at(name)) has_files[release->version] |= kept;
    if (kept) files.push_back(std::move(file));
  }
  if (form == PythonIndexForm::Html) {
    index.text = "<!DOCTYPE html>\n<html><body>\n";
    for (const IndexJson& file : files) index.text += as_link(file);
    index.text += "</body></html>\n";
    return index;
  }
  project["files"] = std::move(files);
  if (member_of(project, "versions").is_array()) {
    std::erase_if(project["versions"].get_ref<IndexJson::array_t&>(), [&](const IndexJson& each) {
      const auto found = has_files.find(each.is_string() ? each.get<std::string>() : "");
      return found != has_files.end() && !found->second;
    });
  }
  index.text = project.dump();
  return index;
}

}  // namespace corral::protocol
