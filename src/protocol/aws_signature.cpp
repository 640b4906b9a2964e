#include "protocol/aws_signature.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/letters.h"
#include "base/text.h"
#include "protocol/encoding.h"
#include "protocol/request_target.h"

namespace corral::protocol {
namespace {

// The path is encoded as it stands, so an escape in it is encoded twice.
std::string aws_path(std::string_view path) {
  std::vector<std::string> segments;
  for (const std::string_view segment : split(path, '/')) {
    if (segment == ".." && !segments.empty()) segments.pop_back();
    if (segment != "." && segment != "..") segments.push_back(percent_encode(segment));
  }
  return "/" + join(segments, "/") + (path.ends_with('/') && !segments.empty() ? "/" : "");
}

std::string aws_query(std::string_view query) {
  std::vector<std::pair<std::string, std::string>> parameters;
  for (const std::string_view pair : split(query.substr(query.empty() ? 0 : 1), '&')) {
    const std::size_t sign = std::min(pair.find('='), pair.size());
    const std::string_view value = pair.substr(std::min(sign + 1, pair.size()));
    parameters.emplace_back(percent_encode(percent_decode_leniently(pair.substr(0, sign))),
                            percent_encode(percent_decode_leniently(value)));
  }
  std::ranges::sort(parameters);
  std::string text;
  for (const auto& [name, value] : parameters) {
    text += fmt::format("{}{}={}", text.empty() ? "" : "&", name, value);
  }
  return text;
}

std::map<std::string, std::vector<std::string>> aws_headers(const HttpHead& request) {
  std::map<std::string, std::vector<std::string>> headers;
  for (const HttpField& field : request.fields) {
    if (field.name != "host" && field.name != "content-type" && !field.name.starts_with("x-amz-")) {
      continue;
    }
    const std::vector<std::string_view> words = split(trim(field.value), ' ');
    headers[field.name].push_back(join({words.begin(), words.end()}, " "));
  }
  return headers;
}

}  // namespace

std::optional<AwsCredential> AwsCredential::of(const HttpHead& request) {
  const std::string* header = request.find("authorization");
  const std::string start = fmt::format("{} Credential=", kAwsAlgorithm);
  if (header == nullptr || !header->starts_with(start)) return std::nullopt;
  const std::string_view rest = std::string_view(*header).substr(start.size());
  const std::vector<std::string_view> parts = split(rest.substr(0, rest.find(',')), '/');
  const auto is_word = [](std::string_view part) { return is_word_with(part, "-_"); };
  if (parts.size() != 5 || !std::ranges::all_of(parts, is_word)) return std::nullopt;
  return AwsCredential{std::string(parts[0]), std::string(parts[1]), std::string(parts[2]),
                       std::string(parts[3])};
}

std::string AwsCredential::scope() const {
  return fmt::format("{}/{}/{}/aws4_request", date, region, service);
}

AwsCanonicalRequest aws_canonical_request(const HttpHead& request, std::string_view body_hash) {
  const RequestTarget target = RequestTarget::parse(request.target).value_or(RequestTarget{});
  std::string lines;
  std::vector<std::string> names;
  for (const auto& [name, values] : aws_headers(request)) {
    lines += fmt::format("{}:{}\n", name, join(values, ","));
    names.push_back(name);
  }
  const std::string signed_headers = join(names, ";");
  return {fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, aws_path(target.path),
                      aws_query(target.query), lines, signed_headers, body_hash),
          signed_headers};
}

}  // namespace corral::protocol
