#include "agent/aws_profile.h"

#include <charconv>

#include "agent/json_fields.h"
#include "base/text.h"
#include "base/utc_time.h"

namespace corral::agent {
namespace {

// A comment starts a line, or follows white space.
std::string_view without_ini_comment(std::string_view line) {
  for (std::size_t at = 0; at < line.size(); ++at) {
    const bool may_start = at == 0 || line[at - 1] == ' ' || line[at - 1] == '\t';
    if (may_start && (line[at] == '#' || line[at] == ';')) return trim(line.substr(0, at));
  }
  return trim(line);
}

// RFC 3339, which some credential programs write in local time.
std::optional<std::chrono::system_clock::time_point> aws_expiry(std::string_view text) {
  const std::optional<UtcTime> utc = parse_utc(text);
  if (!utc) return std::nullopt;
  const std::size_t sign = utc->rest.find_first_of("+-");
  if (sign == std::string::npos || utc->rest.size() < sign + 5) return utc->time;
  const auto two_digits = [&](std::size_t at) {
    int number = 0;
    std::from_chars(utc->rest.data() + at, utc->rest.data() + at + 2, number);
    return number;
  };
  const std::chrono::minutes offset(two_digits(sign + 1) * 60 + two_digits(utc->rest.size() - 2));
  return utc->rest[sign] == '+' ? utc->time - offset : utc->time + offset;
}

}  // namespace

AwsProfile read_aws_profile(std::string_view text, std::string_view name) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  AwsProfile profile;
  bool is_ours = false;
  for (const std::string_view whole : split(text, '\n')) {
    const std::string_view line = without_ini_comment(whole);
    const std::size_t sign = line.find('=');
    if (line.starts_with('[') && line.ends_with(']')) {
      std::string_view section = trim(line.substr(1, line.size() - 2));
      if (section.starts_with("profile ")) section = trim(section.substr(section.find(' ')));
      if (section.size() > 1 && section.starts_with('"')) {
        section = section.substr(1, section.size() - 2);
      }
      is_ours = section == name;
    } else if (is_ours && sign != std::string_view::npos) {
      profile[lowercase(trim(line.substr(0, sign)))] = trim(line.substr(sign + 1));
    }
  }
  return profile;
}

AwsKeys AwsKeys::of(AwsProfile profile) {
  return {profile["aws_access_key_id"], profile["aws_secret_access_key"],
          profile["aws_session_token"]};
}

AwsKeys AwsKeys::parse(std::string_view json) {
  Json keys = Json::parse(json).value_or(Json());
  if (keys["Credentials"].is_object()) keys = keys["Credentials"];
  return {text_at(keys, "AccessKeyId"), text_at(keys, "SecretAccessKey"),
          text_at(keys, "SessionToken"), aws_expiry(text_at(keys, "Expiration"))};
}

std::string AwsKeys::json() const {
  return Json::object(
             {{"AccessKeyId", id}, {"SecretAccessKey", secret}, {"SessionToken", session_token}})
      .compact();
}

}  // namespace corral::agent
